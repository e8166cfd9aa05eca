// cordon-bridge apply: puts stored changes into the project or into a resumed run's workspace, or a stored
// HOME into a resumed run's. Nothing else acts on the content of those files.
// Holds:          one stored file, and one folder, as that folder's owner and with no capability.
// If compromised: can change that folder.
// Arguments:      "changes" or "home"; then "allow=PATTERN" and "own=PATH", any number of times.
#include "bridge/applier/main.hpp"

#include <sys/capability.h>
#include <sys/prctl.h>

#include <algorithm>

#include "bridge/applier/apply.hpp"
#include "common/files/tree.hpp"
#include "common/sys/confine.hpp"
#include "common/sys/landlock.hpp"

namespace cordon::applier {
namespace {

namespace slot = applier_slot;
using collection::Applied;

constexpr std::size_t max_lines_shown = 50;

constexpr std::array applier_rules{
    // Landlock holds these to the folder.
    allow(SCMP_SYS(openat2)),
    allow(SCMP_SYS(mkdirat)),
    allow(SCMP_SYS(symlinkat)),
    allow(SCMP_SYS(renameat)),
    allow(SCMP_SYS(renameat2)),
    allow(SCMP_SYS(unlinkat)),
    // It does not cover modes and times, so those need a file that it let us open.
    allow(SCMP_SYS(fchmod)),
    allow(SCMP_SYS(utimensat)).where({1, SCMP_CMP_EQ, 0, 0}),
    allow(SCMP_SYS(getdents64)),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)),
    allow(SCMP_SYS(readlinkat)),
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)),
};

constexpr std::uint64_t folder_rights =
    LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_WRITE_FILE |
    LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_SYM |
    LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | Landlock::refer;

// Unlike the other roles it may stay uid 0: new files in root's own project must be root's.
bool become_owner() {
    struct stat about{};
    if (::fstat(slot::folder, &about) != 0) return false;
    if (::geteuid() == 0 && (cap_setgroups(about.st_gid, 0, nullptr) != 0 || cap_setuid(about.st_uid) != 0))
        return false;
    const std::unique_ptr<_cap_struct, int (*)(void*)> none(cap_init(), cap_free);
    return none && cap_set_proc(none.get()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}

bool confine_applier() {
    const Landlock files(Landlock::everything);
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(applier_rules);
    return files.grant(slot::folder, folder_rights) && become_owner() && files.enforce() && filter.load();
}

std::vector<std::string> values_of(std::string_view key, std::span<const std::string> arguments) {
    std::vector<std::string> values;
    for (const std::string& argument : arguments) {
        if (argument.starts_with(key)) values.push_back(argument.substr(key.size()));
    }
    return values;
}

Verdict apply_stored(std::span<const std::string> arguments) {
    const bool home = arguments[0] == "home";
    const std::string file = read_all(slot::stored, collection::max_stored).value_or("");
    ::close(slot::stored);
    const auto content =
        collection::stored_content(home ? collection::home_kind : collection::changes_kind, file);
    if (!content) return {Applied::damaged};
    if (home) return unpack_home(slot::folder, *content);
    const Protection protection(slot::folder, values_of("own=", arguments),
                                Patterns(values_of("allow=", arguments)));
    return apply_patch(slot::folder, *content, protection);
}

}  // namespace

int apply(std::span<const std::string> arguments) {
    if (arguments.empty() || !confine_applier()) {
        write_all(STDOUT_FILENO, "cannot confine the process that applies: it needs Landlock and seccomp\n");
        return static_cast<int>(Applied::failed);
    }
    Verdict verdict = apply_stored(arguments);
    if (const std::size_t count = verdict.lines.size(); count > max_lines_shown) {
        verdict.lines.resize(max_lines_shown);
        verdict.lines.push_back("and " + std::to_string(count - max_lines_shown) + " more");
    }
    for (std::string& line : verdict.lines) {
        std::ranges::replace(line, '\n', '?');  // A name must not pass for a line of ours.
        write_all(STDOUT_FILENO, line + "\n");
    }
    return static_cast<int>(verdict.outcome);
}

}  // namespace cordon::applier
