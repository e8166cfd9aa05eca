#include "inspector/runtime/bubblewrap/layout.hpp"

#include <sys/xattr.h>

#include <algorithm>

#include "common/sys/landlock.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/embedded.hpp"
#include "inspector/keeper/command.hpp"
#include "inspector/runtime/bubblewrap/built.hpp"
#include "inspector/runtime/bubblewrap/gate.hpp"
#include "inspector/runtime/bubblewrap/system.hpp"

CORDON_EMBED(gate_program, "inspector/runtime/bubblewrap/gate")
CORDON_EMBED(common_filter, "inspector/runtime/bubblewrap/filter.bpf")

namespace cordon::inspector {
namespace {

// A filter that allows every call that the rules do not name.
std::string compile(const std::vector<Rule>& rules) {
    Filter filter(SCMP_ACT_ALLOW);
    filter.add(rules);
    const Fd file = make_memory_file();
    if (!filter.export_to(file.get())) refuse("libseccomp rejected the sandbox's filter");
    return content_of(file);
}

bool is_open_to(const fs::path& path, const Blueprint& blueprint) {
    struct stat about{};
    must(::stat(path.c_str(), &about), "examine " + path.string());
    return about.st_uid == blueprint.uid || (about.st_mode & S_IWOTH) != 0 ||
           (about.st_gid == blueprint.gid && (about.st_mode & S_IWGRP) != 0) ||
           ::getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

As access_to(const Grant& grant, const Blueprint& blueprint) {
    if (::geteuid() != 0) return As::itself;
    // A server's `user` says whose permissions it has.
    const bool own_uid =
        blueprint.uid >= uids::first_server && blueprint.uid < uids::first_server + max_servers;
    if (blueprint.measured != nullptr && !own_uid) return As::itself;
    // Only their modes keep the host's secrets, such as /etc/shadow, out of a grant of a system folder.
    const bool system = is_within(grant.source, "/etc") || is_within(grant.source, "/usr") ||
                        grant.source == "/var" || grant.source == "/var/lib" || grant.source == "/run";
    if (system && fs::is_directory(grant.source)) return As::itself;
    // A folder that was opened to the server holds files of its uid, which a mapping would take from it.
    return grant.writable && is_open_to(grant.source, blueprint) ? As::itself : As::owner;
}

}  // namespace

Layout::Layout(const Site& site, const Blueprint& blueprint, const std::string& cgroup_name) {
    const std::string uid = std::to_string(inner_uid);
    add({site.bubblewrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
         "--unshare-cgroup", "--uid", uid, "--gid", uid, "--hostname", "cordon", "--cap-drop", "ALL",
         "--new-session"});
    if (!blueprint.network && !MUTATED(network)) add({"--unshare-net"});
    if (site.on_unreadable) order(gate::thorough, "");
    add_system(blueprint, cgroup_name);
    add_scratch(site.config.plan.limits, blueprint.prepared);
    add_grants(blueprint);
    add_socket_scope(blueprint);
    add_filters();
    add({"--perms", "0555", "--file", pass(make_memory_file(gate_program())), gate::path});
    if (MUTATED(read_only_root)) {
        order(gate::scratch, "/");
    } else {
        add({"--remount-ro", "/"});
    }
    add({"--", gate::path});
    order(gate::process_limit, std::to_string(site.config.plan.limits.processes));
    if (blueprint.measured == nullptr && site.config.plan.protocol == Protocol::terminal)
        order(gate::terminal, gate::terminal_path);
    add_program(blueprint);
}

void Layout::order(char tag, std::string_view text) {
    orders.append(1, tag).append(text).append(1, '\0');
}

std::string Layout::pass(Fd file) {
    files.push_back(std::move(file));
    return std::to_string(gate::first_free + files.size() - 1);
}

void Layout::show(Staged item, ExpectedMount expected) {
    add({expected.writable ? "--bind" : "--ro-bind", staged_path(staged.size()), expected.path});
    staged.push_back(std::move(item));
    mounts.push_back(std::move(expected));
}

void Layout::add_system(const Blueprint& blueprint, const std::string& cgroup_name) {
    const bool server = blueprint.measured != nullptr;
    const bool own_devices = can_make_devices() && !MUTATED(shared_inodes);
    const System system{.host_network = blueprint.network,
                        .destinations = blueprint.destinations,
                        .cgroup = cgroup_name,
                        .own_devices = own_devices,
                        .tty = own_devices || !server};
    narrowing_.no_file_watches = server && !own_devices && !MUTATED(shared_inodes);
    mounts = system.mounts();
    const std::string root = staged_path(staged.size());
    staged.emplace_back(system);
    add({"--dev-bind", root, "/", "--proc", "/proc"});
    mounts.push_back({"/proc", "proc", true});
    mounts.push_back({"/proc", "proc", false, true});
    // It lists the open file description locks of every PID namespace, with their ranges.
    if (!MUTATED(shared_inodes)) add({"--ro-bind", root + '/' + empty_file, "/proc/locks"});
    mounts.push_back({.path = "/proc/locks", .types = "tmpfs", .own = true, .required = true});
}

void Layout::add_scratch(const Limits& limits, const std::vector<Prepared>& prepared) {
    for (const char* path : {"/tmp", "/var/tmp", sandbox_home, "/dev/shm"}) {
        if (std::ranges::count(prepared, fs::path(path), &Prepared::target) != 0) continue;
        add({"--size", std::to_string(limits.tmp), "--tmpfs", path});
        mounts.push_back({.path = path, .types = "tmpfs", .writable = true, .own = true});
    }
    for (const char* path : {"/tmp", "/var/tmp", sandbox_home, "/dev", "/proc"}) order(gate::scratch, path);
    for (const Prepared& folder : prepared) {
        show([mount = folder.mount](Stage&, const fs::path& place) { Stage::attach(mount, place); },
             {.path = folder.target, .types = "overlay,tmpfs", .writable = true, .own = true});
        order(gate::scratch, folder.target.string());
        if (folder.is_project && !MUTATED(mover))
            order(gate::mover, folder.on_disk ? "" : folder.target.string());
        if (folder.on_disk) narrowing_.no_allocation = true;
    }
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
    for (const Grant& grant : grants) add_grant(grant, access_to(grant, blueprint));
    const auto is_shown = [&grants](const fs::path& path) {
        const auto holds = [&path](const fs::path& folder) { return is_within(path, folder); };
        return std::ranges::any_of(system_paths(), holds) ||
               std::ranges::any_of(grants,
                                   [&path](const Grant& grant) { return is_within(path, grant.target); });
    };
    for (const auto& [name, real] : links) {
        if (is_shown(name)) continue;
        add({"--symlink", real, name});
        grants.push_back({.target = name});
    }
    if (measured != nullptr && measured->copy) {
        const int copy = measured->copy.get();
        show([copy](Stage&, const fs::path& place) { Stage::copy(copy, place, 0555); },
             {.path = measured->path, .types = "tmpfs", .own = true});
    } else if (measured != nullptr && !is_shown(measured->path)) {
        const Grant file{.source = measured->path, .target = measured->path};
        add_grant(file, access_to(file, blueprint));
    }
}

void Layout::add_grant(const Grant& grant, As as) {
    const fs::path source = grant.source;
    const Staged bind = [source, as](Stage& stage, const fs::path& place) { stage.bind(source, place, as); };
    if (grant.writable) {
        // What it makes there is the owner's, who may be root.
        if (as == As::owner && !MUTATED(set_id)) narrowing_.no_set_id = true;
        return show(bind, {.path = grant.target, .writable = true, .and_below = true});
    }
    const bool folder = fs::is_directory(source);
    const ExpectedMount expected{
        .path = grant.target, .types = folder ? "overlay" : "overlay,tmpfs", .own = true};
    if (MUTATED(shared_inodes) || (folder && (MUTATED(view_sockets) || MUTATED(read_only_root)))) {
        order(gate::scratch, grant.target.string());
        show(bind, {.path = grant.target, .writable = MUTATED(read_only_root)});
        mounts.back() = expected;
        return;
    }
    show([source, as](Stage& stage, const fs::path& place) { stage.view(source, place, as); }, expected);
}

// The host's Unix sockets are in sight in two places: named ones in a writable folder, and abstract ones on
// the host's network. Landlock keeps them out of reach; where it is too old, the sandbox gets no Unix socket.
void Layout::add_socket_scope(const Blueprint& blueprint) {
    const auto is_host_folder = [](const Grant& grant) {
        return grant.writable && fs::is_directory(grant.source);
    };
    const bool named = std::ranges::any_of(blueprint.program.grants, is_host_folder);
    if ((!named && !blueprint.network) || MUTATED(socket_scope)) return;
    const int needed = named ? gate::named_sockets_abi : gate::abstract_sockets_abi;
    if (Landlock::abi() < needed || MUTATED(old_landlock)) {
        narrowing_.no_unix_sockets = true;
        return;
    }
    if (named) order(gate::own_named_sockets, "");
    if (blueprint.network) order(gate::own_abstract_sockets, "");
}

void Layout::add_filters() {
    std::vector<std::string> programs{MUTATED(other_filter) ? compile({}) : std::string(common_filter())};
    if (const std::vector<Rule> rules = narrowing_rules(narrowing_); !rules.empty())
        programs.push_back(compile(rules));
    for (const std::string& program : programs) add({"--add-seccomp-fd", pass(make_memory_file(program))});
    filters = programs.size();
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
              name + '=' + value.text + (value.secret.given() ? obtain_secret(value.secret) : ""));
    }
}

}  // namespace cordon::inspector
