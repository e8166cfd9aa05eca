#include "bridge/workspace/collector/gauge.hpp"

#include <fcntl.h>
#include <sys/vfs.h>

#include <algorithm>

namespace cordon::workspace {
namespace {

constexpr std::uint64_t least_cost = 1024;  // Or there would be no limit on empty files.
// On disk, writes fail somewhat before the last block is gone.
constexpr std::uint64_t disk_reserve = 1 << 20;
// Measuring takes at most this share of the time.
constexpr int rest_factor = 50;

}  // namespace

Gauge::Gauge(int layers, std::uint64_t limit) : layers_(layers), limit_(limit) {}

std::uint64_t Gauge::measure(const std::string& folder) {
    const Fd handle = open_beneath(layers_, folder, O_PATH | O_DIRECTORY);
    const auto listing = handle && is_plain_path(folder) ? list_beneath(handle.get(), "") : std::nullopt;
    if (handle && !listing) saw_all_ = false;
    std::uint64_t total = 0;
    for (const auto& [name, entry] : listing.value_or(Listing())) {
        struct stat about{};
        if (::fstatat(handle.get(), name.c_str(), &about, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno == EACCES) saw_all_ = false;
            continue;
        }
        const std::uint64_t names = entry.is_folder() ? 1 : std::max<std::uint64_t>(about.st_nlink, 1);
        total += std::max<std::uint64_t>(about.st_blocks * 512 / names, least_cost);
        if (entry.is_folder()) total += measure(join_path(folder, name));
    }
    return total;
}

std::optional<std::int64_t> Gauge::out_of_room() {
    const std::int64_t began = time_now();
    struct statfs disk{};
    if (::fstatfs(layers_, &disk) != 0) return std::nullopt;
    const std::uint64_t free = disk.f_bavail * disk.f_bsize;
    const bool has_inodes = disk.f_files == 0 || disk.f_ffree > 0;
    if (!has_inodes || free < (limit_ == 0 ? 1 : disk_reserve)) return good_at_;

    const std::uint64_t lost = free_then_ > free ? free_then_ - free : 0;
    if (limit_ != 0 && (used_ + lost > limit_ || now() >= next_measure_)) {
        const Millis start = now();
        saw_all_ = true;
        const std::uint64_t seen =
            measure(store::project) + measure(store::repository) + measure(store::home);
        // Where the agent has locked a folder, whatever the disk has lost may be in there.
        used_ = saw_all_ ? seen : std::max(seen, used_ + lost);
        free_then_ = free;
        next_measure_ = now() + std::max(checkpoint_interval, (now() - start) * rest_factor);
        if (used_ > limit_) return good_at_;
    }
    good_at_ = began;
    return std::nullopt;
}

}  // namespace cordon::workspace
