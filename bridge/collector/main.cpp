// cordon-bridge collect: once the agent is dead, turns its changed files into a patch, and HOME into an
// archive. Holds:          read-only mounts of the project, the workspace and HOME, and one socket to the
// guard. If compromised: has the agent's powers and no more, until the closing deadline. Arguments:      the
// agent's uid; a linked worktree's part of the repository, or ""; the excluded patterns.
#include "bridge/collector/main.hpp"

#include "bridge/collector/changes.hpp"
#include "bridge/collector/home.hpp"
#include "common/sys/helper.hpp"
#include "common/sys/landlock.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::collector {
namespace {

namespace slot = collector_slot;

constexpr std::array collector_rules{
    allow(SCMP_SYS(openat2)),  // Landlock holds this to reading, in the trees.
    allow(SCMP_SYS(getdents64)),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)),
    allow(SCMP_SYS(readlinkat)),
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)).on(slot::guard),
    allow(SCMP_SYS(write)).on(helper_slot::report),
    answer(SCMP_SYS(sysinfo), ENOSYS),  // The C library asks before it sorts.
};

bool has_tree(int tree) {
    struct stat about{};
    return ::fstat(tree, &about) == 0 && S_ISDIR(about.st_mode);
}

std::optional<Confined> confine_collector(uid_t agent) {
    const Landlock files(Landlock::everything);
    for (const int tree : {slot::project, slot::workspace, slot::upper, slot::repository, slot::home}) {
        if (has_tree(tree) && !files.grant(tree, LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR))
            return std::nullopt;
    }
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(collector_rules);
    // The agent's own uid, since its files may be readable by nobody else.
    if (!drop_privileges(agent, Keep::nothing)) return std::nullopt;
    if (!MUTATED(collector_landlock) && !files.enforce()) return std::nullopt;
    return confine(filter);
}

Rules read_rules(const std::string& worktree, Patterns excluded) {
    const GitFolder git = has_tree(slot::repository) ? GitFolder{slot::repository, "", worktree}
                                                     : GitFolder{slot::project, ".git", ".git"};
    return {slot::project, git, std::move(excluded)};
}

std::string collect_changes(Rules& rules, Omissions& omissions) {
    Trees trees{.project = slot::project, .workspace = slot::workspace};
    if (has_tree(slot::upper)) trees.upper = slot::upper;
    trees.read_manifest(read_all(slot::manifest, SIZE_MAX - 1).value());
    return make_patch(trees, survey(trees, rules, omissions), omissions);
}

bool send_parcel(std::string_view bytes, const Omissions& omissions) {
    const collection::Parcel parcel{bytes.size(), omissions.ignored, omissions.left_out};
    return write_all(slot::guard, {reinterpret_cast<const char*>(&parcel), sizeof parcel}) &&
           write_all(slot::guard, bytes);
}

}  // namespace

int collect(std::span<const std::string> arguments) {
    if (arguments.size() < 2) return 255;
    const auto proof = confine_collector(static_cast<uid_t>(std::stoul(arguments[0])));
    if (!proof) return report_failure(Ending::refused, "the collector cannot confine itself");
    report_confined(*proof);
    Rules rules = read_rules(arguments[1], Patterns(arguments.subspan(2)));

    // The guard asks only when the agent is dead, so nothing changes under the walk.
    char asked = 0;
    if (::read(slot::guard, &asked, 1) != 1) return 0;
    if (has_tree(slot::workspace)) {
        Omissions omissions;
        const std::string patch = collect_changes(rules, omissions);
        // The kernel takes seconds to free a million files. Now there is time for that, and at our exit there
        // is not.
        for (const int tree : {slot::workspace, slot::upper, slot::project, slot::repository}) ::close(tree);
        if (!send_parcel(patch, omissions)) return 1;
    }
    if (has_tree(slot::home)) {
        Omissions omissions;
        const std::string archive = pack_home(slot::home, omissions);
        if (!send_parcel(archive, omissions)) return 1;
    }
    return 0;
}

}  // namespace cordon::collector
