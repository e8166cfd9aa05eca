#include "inspector/runtime/bubblewrap/layout.hpp"

#include "common/sys/mutation.hpp"
#include "common/text/secret.hpp"
#include "inspector/embedded.hpp"
#include "inspector/runtime/bubblewrap/gate.hpp"
#include "inspector/runtime/bubblewrap/gate_built.hpp"
#include "inspector/runtime/syscalls.hpp"

CORDON_EMBED(gate_program, "inspector/runtime/bubblewrap/gate")

namespace cordon::inspector {
namespace {

const std::string& compiled_filter() {
    static const std::string program = [] {
        constexpr std::uint32_t by_default = SCMP_ACT_ERRNO(ENOSYS);
        Filter filter(by_default);
        for (const Rule& rule : sandbox_rules()) {
            if (rule.action != by_default) filter.add(rule);
        }
        const Fd file = make_memory_file();
        if (!filter.export_to(file.get())) refuse("libseccomp rejected the sandbox's filter");
        return content_of(file);
    }();
    return program;
}

}  // namespace

Layout::Layout(const Site& site, const Blueprint& blueprint) {
    const std::string uid = std::to_string(inner_uid);
    add({site.bubblewrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
         "--unshare-cgroup", "--uid", uid, "--gid", uid, "--hostname", "cordon", "--cap-drop", "ALL",
         "--new-session"});
    if (!blueprint.network && !MUTATED(network)) add({"--unshare-net"});
    add({"--seccomp", pass(make_memory_file(compiled_filter()))});
    add_system(blueprint.network);
    add_scratch(site.config.plan.limits);
    add_grants(blueprint);
    add({"--perms", "0555", "--file", pass(make_memory_file(gate_program())), gate::path, "--remount-ro",
         "/dev"});
    if (MUTATED(read_only_root)) {
        order(gate::scratch, "/");
    } else {
        add({"--remount-ro", "/"});
    }
    add({"--", gate::path});
    order(gate::process_limit, std::to_string(site.config.plan.limits.processes));
    add_program(blueprint);
}

void Layout::order(char tag, std::string_view text) {
    orders.append(1, tag).append(text).append(1, '\0');
}

std::string Layout::pass(Fd file) {
    files.push_back(std::move(file));
    return std::to_string(gate::first_free + files.size() - 1);
}

void Layout::add_system(bool network) {
    mounts = {{"/", "tmpfs"},
              {"/proc", "proc", true},
              {"/proc", "proc", false, true},
              {"/dev", "tmpfs"},
              {"/dev/pts", "devpts", true}};
    add({"--proc", "/proc", "--dev", "/dev"});
    for (const char* device : {"null", "zero", "full", "random", "urandom", "tty"}) {
        mounts.push_back({std::string("/dev/") + device, "devtmpfs,tmpfs", true});
    }
    std::vector<std::string> shown{
        "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"};
    std::vector<std::pair<const char*, std::string>> made{
        {"/etc/passwd", fmt::format("agent:x:{0}:{0}::{1}:/bin/sh\n", inner_uid, sandbox_home)},
        {"/etc/group", fmt::format("agent:x:{}:\n", inner_uid)}};
    if (network) {
        shown.insert(shown.end(), {"/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki/tls/certs",
                                   "/etc/pki/ca-trust/extracted"});
    } else {
        made.emplace_back("/etc/hosts", "127.0.0.1 localhost cordon\n::1 localhost\n");
    }
    for (const std::string& path : shown) {
        std::error_code absent;
        if (!path.starts_with("/etc") && path != "/usr" && fs::is_symlink(path, absent)) {
            add({"--symlink", fs::read_symlink(path), path});
        } else if (fs::exists(path, absent)) {
            add({"--ro-bind", path, path});
            mounts.push_back({.path = path, .and_below = true});
        }
    }
    for (const auto& [path, text] : made)
        add({"--perms", "0444", "--file", pass(make_memory_file(text)), path});
}

void Layout::add_scratch(const Limits& limits) {
    for (const char* path : {"/tmp", sandbox_home, "/dev/shm"}) {
        add({"--size", std::to_string(limits.tmp), "--tmpfs", path});
        mounts.push_back({path, "tmpfs", true});
    }
    for (const char* path : {"/tmp", sandbox_home, "/dev", "/proc"}) order(gate::scratch, path);
}

void Layout::add_grants(const Blueprint& blueprint) {
    const Measured* measured = blueprint.measured;
    // A server's paths keep their real names. A name that went through a link becomes a link again.
    std::vector<Grant> grants = blueprint.program.grants;
    std::map<fs::path, fs::path> links;
    for (Grant& grant : grants) {
        if (measured != nullptr && grant.target != grant.source)
            links[std::exchange(grant.target, grant.source)] = grant.source;
        order(grant.writable ? gate::writable : gate::readable, grant.target.string());
    }
    std::ranges::stable_sort(grants, {}, &Grant::target);  // A folder before what is in it.
    if (measured != nullptr) add({"--dir", blueprint.program.workdir});
    for (const Grant& grant : grants) {
        const bool overlay = !grant.writable && fs::is_directory(grant.source);
        show({overlay ? Staged::Kind::overlay : Staged::Kind::bind, grant.source}, grant.target,
             grant.writable);
    }
    const auto is_shown = [&grants](const fs::path& path) {
        const Words system{"/usr", "/bin", "/sbin", "/lib", "/lib64"};
        return std::ranges::any_of(system, [&path](auto folder) { return is_within(path, folder); }) ||
               std::ranges::any_of(grants,
                                   [&path](const Grant& grant) { return is_within(path, grant.target); });
    };
    for (const auto& [name, real] : links) {
        if (is_shown(name)) continue;
        add({"--symlink", real, name});
        grants.push_back({.target = name});
    }
    if (measured != nullptr && measured->copy) {
        show({Staged::Kind::copy, measured->path, measured->copy.get()}, measured->path, false);
    } else if (measured != nullptr && !is_shown(measured->path)) {
        show({Staged::Kind::bind, measured->path}, measured->path, false);
    }
}

void Layout::show(Staged item, const fs::path& target, bool writable) {
    const bool overlay = item.kind == Staged::Kind::overlay;
    mounts.push_back({target, overlay ? "overlay" : "", writable, writable});
    if (overlay && (MUTATED(view_sockets) || MUTATED(read_only_root))) {
        item.kind = Staged::Kind::bind;
        writable = MUTATED(read_only_root);
        order(gate::scratch, target.string());
    }
    add({writable ? "--bind" : "--ro-bind", staged_path(staged.size()), target});
    staged.push_back(std::move(item));
}

void Layout::add_program(const Blueprint& blueprint) {
    const Program& program = blueprint.program;
    const Measured* measured = blueprint.measured;
    // An interpreter is found in /usr whether or not its script can be read.
    const auto in_view = [&program](const Grant& grant) {
        return !grant.writable && is_within(program.script(), grant.target);
    };
    if (measured == nullptr && std::ranges::any_of(program.grants, in_view))
        order(gate::readable, program.script());
    order(gate::workdir, program.workdir.string());
    order(gate::program, measured != nullptr ? measured->executable : program.command[0]);
    for (const std::string& word : measured != nullptr ? measured->arguments : program.command)
        order(gate::argument, word);
    for (const auto& [name, value] : program.env) {
        order(gate::variable,
              name + '=' + value.text + (value.secret.given() ? read_secret(value.secret) : ""));
    }
}

}  // namespace cordon::inspector
