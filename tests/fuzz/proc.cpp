// The files of /proc, and the verifier that judges them. The input is six files, separated by NULs.
#include "inspector/verify/proc.hpp"

#include <algorithm>

#include "inspector/verify/verifier.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

namespace proc = inspector::proc;

// Whatever a mount point is called, it reads back as itself and cannot forge another field.
void check_mount_name(std::string_view name) {
    std::string line = "1 0 0:1 / /";
    for (const char c : name)
        line += c == ' '    ? "\\040"
                : c == '\t' ? "\\011"
                : c == '\n' ? "\\012"
                : c == '\\' ? "\\134"
                            : std::string(1, c);
    const auto mounts = proc::mounts(line + " rw shared:1 - ext4 /dev/a ro\n");
    HOLDS(mounts.size() == 1 && mounts[0].path.substr(1) == name && mounts[0].writable &&
          mounts[0].type == "ext4");
}

void check_proc(std::string_view input) {
    Choices files{input};
    const inspector::Observed seen{.status = std::string(files.part()),
                                   .limits = std::string(files.part()),
                                   .mountinfo = std::string(files.part()),
                                   .net_dev = std::string(files.part()),
                                   .inherited_filters = 0};
    const auto mounts = proc::mounts(seen.mountinfo);
    if (const auto group = proc::group_of(files.part(), mounts, "memory")) {
        HOLDS(group->folder.starts_with(group->top) &&
              !group->folder.substr(group->top.size()).contains("/.."));
    }
    check_mount_name(files.part());

    const inspector::Expected expected{.mounts = {{"/"}, {"/usr", "", false, true}, {"/tmp", "tmpfs", true}},
                                       .processes = 64};
    if (!inspector::verify(seen, expected).empty()) return;
    for (const char* needed : {"Uid:", "CapEff:", "NoNewPrivs:", "Seccomp:"})
        HOLDS(seen.status.contains(needed));
    HOLDS(seen.limits.contains("Max core file size") && seen.net_dev.contains("lo"));
    for (const proc::Mount& mount : mounts)
        HOLDS(!mount.writable || (mount.path == "/tmp" && mount.type == "tmpfs"));

    // Each of these alone must turn an admission into a refusal.
    using File = std::string inspector::Observed::*;
    for (const auto& [file, line] : std::initializer_list<std::pair<File, const char*>>{
             {&inspector::Observed::status, "Uid:\t1\t0\t1\t1\n"},
             {&inspector::Observed::status, "CapPrm:\t0000000000200000\n"},
             {&inspector::Observed::limits, "Max core file size 0 unlimited bytes\n"},
             {&inspector::Observed::mountinfo, "9 1 0:1 / /usr/x rw - ext4 a rw\n"},
             {&inspector::Observed::mountinfo, "cut short\n"},
             {&inspector::Observed::net_dev, "  eth0: 0\n"}}) {
        inspector::Observed worse = seen;
        (worse.*file).insert(0, line);
        HOLDS(!inspector::verify(worse, expected).empty());
    }
}

Seeds proc_seeds() {
    using namespace std::string_literals;
    const std::string confined =
        "Uid:\t7\t7\t7\t7\nGid:\t7\t7\t7\t7\nCapInh:\t00\nCapPrm:\t00\nCapEff:\t00\nCapAmb:\t00\n"
        "NoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t1\n\0"
        "Max core file size 0 0 bytes\nMax processes 64 64 processes\n\0"
        "1 0 0:1 / / ro - tmpfs a rw\n2 1 0:2 / /tmp rw master:1 - tmpfs a rw\n3 1 8:1 /a /usr/a\\040b ro - "
        "ext4 a rw\n\0"
        "Inter-| Receive\n    lo: 0 0\n\0\0a b\\\n"s;
    return {
        confined,
        "\0\0004 1 0:3 /a /c rw - cgroup2 a rw\n5 1 0:4 / /m rw - cgroup a rw,memory\n\0\0003:memory:/b\n0::/a/b\n"s};
}

const Target proc_target("proc", check_proc, proc_seeds);

}  // namespace
}  // namespace cordon::fuzz
