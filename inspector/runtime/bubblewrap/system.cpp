#include "inspector/runtime/bubblewrap/system.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/config/network.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/runtime/sandbox.hpp"

namespace cordon::inspector {
namespace {

// Left out on purpose: whatever names this host or its accounts, and whatever may hold a password or a
// token, such as gitconfig, npmrc, pip.conf, maven/settings.xml, profile.d and ssl/private.
constexpr std::string_view shown_paths =
    "/usr /bin /sbin /lib /lib32 /lib64 "
    "/etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/pki/java "
    "/etc/pki/ca-trust/extracted /etc/maven/m2.conf /etc/maven/logging "
    "/var/cache/fontconfig /var/lib/ghostscript /var/lib/texmf";
constexpr std::string_view shown_from_etc =
    "alternatives ld.so.cache localtime timezone os-release debian_version locale.alias protocols services "
    "mime.types magic shells inputrc terminfo fonts papersize crypto-policies xml sgml groff texmf vim "
    "java java-* python3 python3.* perl R mono chromium.d libreoffice ImageMagick-* ghostscript fpc*.cfg "
    "gnucobol";

struct Device {
    const char* name;
    unsigned major_number, minor_number;
};
constexpr std::array<Device, 6> devices{
    {{"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}}};

fs::path below(const fs::path& root, const fs::path& path) {
    return root / path.relative_path();
}

void put_text(const fs::path& place, std::string_view text) {
    const Fd file(::open(place.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
    must(file && write_all(file.get(), text) ? 0 : -1, "write a file of the sandbox");
}

void put_link(const fs::path& target, const fs::path& place) {
    must(::symlink(target.c_str(), place.c_str()), "make a link in the sandbox");
}

void show_system_path(Stage& stage, const fs::path& root, const fs::path& path) {
    std::error_code absent;
    const fs::path real = fs::canonical(path, absent);
    const fs::file_status status = fs::status(real, absent);
    if (absent || (status.permissions() & fs::perms::others_read) == fs::perms::none) return;
    const fs::path place = below(root, path);
    stage.make_folder(place.parent_path());
    // Programs take the time zone's name from its link.
    if (real != path && is_within(real, "/usr") && path != "/usr") return put_link(real, place);
    if (MUTATED(shared_inodes)) {
        stage.bind(real, place, As::itself);
        return make_read_only(place);
    }
    if (fs::is_directory(status)) return stage.view_tree(real, place);
    const Fd file(must(::open(real.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "read " + path.string()));
    Stage::copy(file.get(), place, 0444);
}

// A scoped server finds its destinations here. It has no resolver to ask about any other name.
std::string hosts_file(const std::vector<std::string>& destinations) {
    std::string hosts = "127.0.0.1 localhost cordon\n";
    bool reaches_localhost = false;
    for (const auto& [outside, inside] : relayed_addresses(destinations)) {
        reaches_localhost = reaches_localhost || inside.host == "127.0.0.1";
        if (outside.host != inside.host) hosts += fmt::format("{} {}\n", inside.host, outside.host);
    }
    // Some clients try only a name's first address, and the relay listens on the other.
    return reaches_localhost ? hosts : hosts + "::1 localhost\n";
}

void put_names(Stage& stage, const fs::path& root, const System& system) {
    stage.make_folder(root / "etc");
    put_text(root / "etc/passwd", fmt::format("agent:x:{0}:{0}::{1}:/bin/sh\n", inner_uid, sandbox_home));
    put_text(root / "etc/group", fmt::format("agent:x:{}:\n", inner_uid));
    if (system.host_network) {
        show_system_path(stage, root, "/etc/hosts");
        show_system_path(stage, root, "/etc/resolv.conf");
    } else {
        put_text(root / "etc/hosts", hosts_file(system.destinations));
    }
}

void put_devices(const fs::path& dev, const System& system) {
    must(::mount("tmpfs", dev.c_str(), "tmpfs", MS_NOSUID, "mode=755"), "mount /dev");
    for (const auto& [name, major_number, minor_number] : devices) {
        if (name == std::string_view("tty") && !system.tty) continue;
        const fs::path node = dev / name;
        if (system.own_devices) {
            must(::mknod(node.c_str(), S_IFCHR | 0666, makedev(major_number, minor_number)), "make a device");
            continue;
        }
        put_text(node, "");
        must(::mount((fs::path("/dev") / name).c_str(), node.c_str(), nullptr, MS_BIND, nullptr),
             "show a device");
    }
    put_link("/proc/self/fd", dev / "fd");
    put_link("/proc/self/fd/0", dev / "stdin");
    put_link("/proc/self/fd/1", dev / "stdout");
    put_link("/proc/self/fd/2", dev / "stderr");
    put_link("pts/ptmx", dev / "ptmx");
    for (const char* name : {"pts", "shm"}) must(::mkdir((dev / name).c_str(), 0755), "make a folder");
    // A device on a read-only mount still takes data, but its times cannot be set.
    make_read_only(dev);
    must(::mount("devpts", (dev / "pts").c_str(), "devpts", MS_NOSUID | MS_NOEXEC,
                 "newinstance,ptmxmode=0666,mode=620"),
         "mount /dev/pts");
}

// sysfs can be no layer of an overlay, so the few files that count processors are copied.
void put_processors(Stage& stage, const fs::path& root) {
    const auto put = [&](const std::string& name) {
        const fs::path path = "devices/system/cpu/" + name;
        const std::optional<std::string> text = read_file(stage.host_sys(), path, 1 << 16);
        if (!text) return false;
        stage.make_folder(root / "sys" / path.parent_path());
        put_text(root / "sys" / path, *text);
        return true;
    };
    for (const char* name : {"online", "possible", "present", "kernel_max"}) put(name);
    for (int cpu = 0; put(fmt::format("cpu{}/topology/thread_siblings", cpu)); ++cpu)
        put(fmt::format("cpu{}/topology/core_siblings", cpu));
}

// Runtimes size themselves by their cgroup, which they look up in the list of mounts.
void put_cgroup(Stage& stage, const fs::path& root, const std::string& name) {
    const std::string membership = kernel_text("/proc/self/cgroup");
    for (const std::string_view controller : {"memory", "cpu", "cpuacct", "cpuset"}) {
        const auto group = proc::group_of(membership, stage.host_mounts, controller);
        const bool own = group && fs::path(group->folder).filename() == name;
        if (controller == "memory" && !own) return;
        if (!group || (group->unified && controller != "memory")) continue;
        const fs::path place = root / "sys/fs/cgroup" / (group->unified ? "" : controller);
        stage.make_folder(place.parent_path());
        stage.bind(group->folder, place, As::itself);
        make_read_only(place);
        if (own) continue;
        // Java believes cgroup v1 only if all four are listed. A group that others share stays covered.
        must(::mount(stage.spare_folder().c_str(), place.c_str(), nullptr, MS_BIND, nullptr),
             "cover a cgroup");
        make_read_only(place);
    }
}

}  // namespace

const std::vector<fs::path>& system_paths() {
    static const std::vector<fs::path> paths = [] {
        const auto fixed = proc::split(shown_paths, " ");
        std::vector<fs::path> all(fixed.begin(), fixed.end());
        const auto words = proc::split(shown_from_etc, " ");
        std::vector<std::string> patterns;
        for (const std::string_view word : words) {
            if (word.contains('*')) {
                patterns.emplace_back(word);
            } else {
                all.push_back(fs::path("/etc") / word);
            }
        }
        std::error_code unreadable;
        for (fs::directory_iterator entry("/etc", unreadable), end; entry != end;
             entry.increment(unreadable)) {
            const std::string name = entry->path().filename();
            const auto matches = [&name](const std::string& pattern) {
                return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
            };
            if (std::ranges::any_of(patterns, matches)) all.push_back(entry->path());
        }
        return all;
    }();
    return paths;
}

bool can_make_devices() {
    static const bool can = [] {
        const Fd context(::fsopen("tmpfs", FSOPEN_CLOEXEC));
        if (!context || ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
            return false;
        const Fd folder(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
        return folder && ::mknodat(folder.get(), "null", S_IFCHR | 0600, makedev(1, 3)) == 0;
    }();
    return can;
}

void System::operator()(Stage& stage, const fs::path& root) const {
    stage.make_folder(root / "dev");
    stage.make_folder((root / empty_file).parent_path());
    put_text(root / empty_file, "");
    for (const fs::path& path : system_paths()) show_system_path(stage, root, path);
    if (!MUTATED(system_secrets)) cover_system_secrets(stage, root, secrets);
    put_names(stage, root, *this);
    put_devices(root / "dev", *this);
    put_processors(stage, root);
    put_cgroup(stage, root, cgroup);
}

std::vector<ExpectedMount> System::mounts() const {
    std::vector<ExpectedMount> all{
        {.path = "/", .types = "tmpfs", .own = true},
        {.path = "/dev", .types = "tmpfs", .own = true},
        {.path = "/dev/pts", .types = "devpts", .writable = true, .own = true},
        {.path = "/sys/fs/cgroup", .types = "cgroup,cgroup2,tmpfs", .and_below = true}};
    for (const fs::path& path : system_paths())
        all.push_back({.path = path, .types = "overlay,tmpfs", .and_below = true, .own = true});
    if (own_devices) return all;
    for (const Device& device : devices)
        all.push_back({std::string("/dev/") + device.name, "devtmpfs,tmpfs"});
    return all;
}

}  // namespace cordon::inspector
