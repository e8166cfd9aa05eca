#include <fcntl.h>

#include <array>

#include "bridge/applier/apply.hpp"
#include "common/files/archive.hpp"
#include "common/files/tree.hpp"

namespace cordon::applier {
namespace {

// Programs find their latest conversation by its time.
bool set_mode_and_time(const Fd& file, const archive::Member& member) {
    constexpr std::uint64_t second = 1'000'000'000;
    const timespec modified{static_cast<time_t>(member.modified / second),
                            static_cast<long>(member.modified % second)};
    const std::array times{modified, modified};
    return file && ::fchmod(file.get(), member.mode & 0777) == 0 && ::futimens(file.get(), times.data()) == 0;
}

bool create_member(int home, const archive::Member& member) {
    const Fd parent = open_beneath(home, parent_of(member.path), O_PATH | O_DIRECTORY);
    const std::string name(last_name(member.path));
    if (!parent) return false;
    if (S_ISDIR(member.mode)) return ::mkdirat(parent.get(), name.c_str(), 0700) == 0;
    if (S_ISLNK(member.mode))
        return ::symlinkat(std::string(member.content).c_str(), parent.get(), name.c_str()) == 0;
    const Fd file = open_beneath(parent.get(), name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return file && write_all(file.get(), member.content) && set_mode_and_time(file, member);
}

}  // namespace

Verdict unpack_home(int folder, std::string_view packed) {
    using collection::Applied;
    const auto members = archive::parse(packed);
    if (!members) return {Applied::damaged};
    for (const archive::Member& member : *members) {
        if (!create_member(folder, member) && errno != EEXIST) return {Applied::failed};
    }
    // Last and from the inside out, since a folder may be read-only.
    for (auto member = members->rbegin(); member != members->rend(); ++member) {
        if (S_ISDIR(member->mode))
            set_mode_and_time(open_beneath(folder, member->path, O_RDONLY | O_DIRECTORY), *member);
    }
    return {Applied::all};
}

}  // namespace cordon::applier
