// All that the keeper of files may do once data can be admitted.
#include <fcntl.h>

#include <filesystem>

#include "common/sys/landlock.hpp"
#include "common/text/failure.hpp"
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

// The folder and not the file, which is rotated by giving another its name. A link's target has a folder too.
bool grant_folders(const Landlock& files, const std::filesystem::path& file) {
    std::error_code gone;
    bool granted = true;
    for (const auto& path : {file, std::filesystem::canonical(file, gone)}) {
        const Fd folder(::open(path.parent_path().c_str(), O_PATH | O_CLOEXEC));
        granted = granted && (!folder || files.grant(folder.get(), LANDLOCK_ACCESS_FS_READ_FILE));
    }
    return granted;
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
