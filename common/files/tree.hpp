// Reading a tree of files that somebody else made: no link is followed, and no path leaves the tree.
// A path is relative to the tree's root, which is itself "".
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <vector>

#include "common/sys/fd.hpp"

namespace cordon {

inline constexpr std::size_t max_tree_path = 2048;
inline constexpr std::size_t max_tree_depth = 100;

struct Entry {
    std::uint64_t inode = 0;
    unsigned char type = DT_UNKNOWN;

    [[nodiscard]] bool is_folder() const { return type == DT_DIR; }
    [[nodiscard]] bool has_content() const { return type == DT_REG || type == DT_LNK; }
};
using Listing = std::map<std::string, Entry>;

// The next four leave the cause of a failure in errno.
[[nodiscard]] Fd open_beneath(int root, std::string_view path, int flags, mode_t mode = 0);
[[nodiscard]] std::optional<Listing> list_beneath(int root, std::string_view path);
[[nodiscard]] std::optional<struct stat> stat_beneath(int root, std::string_view path);
// The bytes of a file or the target of a link, as `about` describes it.
[[nodiscard]] std::optional<std::string> read_beneath(int root, std::string_view path,
                                                      const struct stat& about);

// Neither too long nor too deep, and without an empty name, "." or "..".
[[nodiscard]] bool is_plain_path(std::string_view path);

[[nodiscard]] std::string join_path(std::string_view folder, std::string_view name);
[[nodiscard]] std::string_view parent_of(std::string_view path);
[[nodiscard]] std::string_view last_name(std::string_view path);
// A separator at the very end starts no further piece.
[[nodiscard]] std::vector<std::string_view> split_at(std::string_view text, char separator);
[[nodiscard]] std::string ascii_lower(std::string_view text);

[[nodiscard]] constexpr std::int64_t nanoseconds(timespec time) {
    // A file may claim any time, and 64 bits end in the year 2262.
    constexpr std::int64_t last_second = 9'000'000'000;
    if (time.tv_sec < 0 || time.tv_sec > last_second) return time.tv_sec < 0 ? -1 : INT64_MAX - 1;
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace cordon
