// All that the keeper of files may do once data can be admitted.
#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/sys/landlock.hpp"
#include "common/text/failure.hpp"
#include "inspector/config/config.hpp"
#include "inspector/keeper/main.hpp"

namespace cordon::inspector {
namespace {

constexpr std::array keeper_rules{
    allow(SCMP_SYS(openat)).bits(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)),
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)),
    allow(SCMP_SYS(poll)),
    allow(SCMP_SYS(ppoll)),
};

// A secret is also rotated by pointing a link on its way at another folder below the link's own, as
// Kubernetes does. A link that leads elsewhere, or lies at the root, is the host's layout, and would open far
// too much.
void add_folders_of_links(const fs::path& file, std::set<fs::path>& folders, int links_left = 8) {
    std::error_code gone;
    for (fs::path step = file; step.has_relative_path() && links_left > 0; step = step.parent_path()) {
        if (!fs::is_symlink(step, gone)) continue;
        const fs::path folder = fs::canonical(step.parent_path(), gone);
        if (folder.has_relative_path() && is_within(fs::canonical(step, gone), folder))
            folders.insert(folder);
        add_folders_of_links(folder / fs::read_symlink(step, gone), folders, links_left - 1);
    }
}

// The folder and not the file, which is rotated by giving another its name. A link's target has a folder too.
bool grant_folders(const Landlock& files, const fs::path& file) {
    std::error_code gone;
    std::set<fs::path> folders{file.parent_path(), fs::canonical(file, gone).parent_path()};
    add_folders_of_links(file, folders);
    return std::ranges::all_of(folders, [&files](const fs::path& path) {
        const Fd folder(::open(path.c_str(), O_PATH | O_CLOEXEC));
        return !folder || files.grant(folder.get(), LANDLOCK_ACCESS_FS_READ_FILE);
    });
}

}  // namespace

Confined confine_keeper(const Plan& plan) {
    const Landlock files(Landlock::everything);
    bool good = true;
    for (const Endpoint* endpoint : plan.endpoints()) {
        for (const SecretHeader& header : endpoint->headers)
            good = good && (!header.value.kept || grant_folders(files, header.value.file));
    }
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(keeper_rules);
    // Root's files are closed to any other uid. Landlock and the filter hold the capability to reading them.
    const auto proof = good && drop_privileges(uids::keeper, Keep::cap_dac_override) && files.enforce()
                           ? confine(filter)
                           : std::nullopt;
    if (!proof) refuse("the keeper cannot confine itself: {}", last_error());
    return *proof;
}

}  // namespace cordon::inspector
