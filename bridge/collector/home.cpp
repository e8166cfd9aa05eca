#include "bridge/collector/home.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "common/files/archive.hpp"

namespace cordon::collector {
namespace {

constexpr std::size_t member_overhead = 64;

struct Found {
    std::string path;
    struct stat about;

    [[nodiscard]] std::size_t size() const { return S_ISDIR(about.st_mode) ? 0 : about.st_size; }
};

// Level by level, since settings and conversations lie near the top, and caches far down.
std::vector<Found> list_home(int home, Omissions& omissions) {
    std::vector<Found> all;
    for (std::deque<std::string> folders{""}; !folders.empty(); folders.pop_front()) {
        const auto listing = list_beneath(home, folders.front());
        if (!listing) {
            ++omissions.left_out;
            continue;
        }
        for (const auto& [name, entry] : *listing) {
            if (!entry.is_folder() && !entry.has_content()) continue;
            std::string path = join_path(folders.front(), name);
            const bool fits = all.size() < collection::max_files && is_plain_path(path);
            const auto about = fits ? stat_beneath(home, path) : std::nullopt;
            if (!about) {
                ++omissions.left_out;
                continue;
            }
            if (entry.is_folder()) folders.push_back(path);
            all.push_back({std::move(path), *about});
        }
    }
    return all;
}

}  // namespace

std::string pack_home(int home, Omissions& omissions) {
    std::vector<Found> all = list_home(home, omissions);
    // Stable, so that a folder stays ahead of what is in it.
    std::ranges::stable_sort(all, {}, &Found::size);
    std::size_t total = 0;
    const auto first_too_large = std::ranges::find_if(all, [&total](const Found& found) {
        total += member_overhead + found.path.size() + found.size();
        return found.size() > collection::max_size || total > collection::max_size;
    });
    omissions.left_out += all.end() - first_too_large;
    all.erase(first_too_large, all.end());

    std::ranges::sort(all, {}, &Found::path);
    std::string packed;
    for (const auto& [path, about] : all) {
        const auto content = S_ISDIR(about.st_mode) ? std::string() : read_beneath(home, path, about);
        if (!content) {
            ++omissions.left_out;
            continue;
        }
        const auto modified =
            static_cast<std::uint64_t>(std::max<std::int64_t>(nanoseconds(about.st_mtim), 0));
        archive::append(packed, {about.st_mode & (S_IFMT | 0777), modified, path, *content});
    }
    return packed;
}

}  // namespace cordon::collector
