#include "bridge/git/index.hpp"

#include <algorithm>
#include <cstdint>

#include "common/files/tree.hpp"
#include "common/text/printable.hpp"

namespace cordon::git {
namespace {

constexpr std::size_t index_head_size = 12;
constexpr std::size_t flags_offset = 60;  // After the times, the ids of inode and owner, and the object's.
constexpr std::uint32_t more_flags = 0x4000;

std::uint32_t big_endian(std::string_view bytes) {
    std::uint32_t number = 0;
    for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
}

// Version 4 gives a path as the number of bytes to drop from the last one, then the bytes to add.
std::size_t read_dropped(std::string_view entry, std::size_t& at) {
    std::size_t number = 0;
    while (at < entry.size()) {
        const auto byte = static_cast<unsigned char>(entry[at++]);
        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80) break;
        ++number;
    }
    return number;
}

patch::Version version_in(std::string_view entry) {
    constexpr std::size_t mode_offset = 24, id_offset = 40;
    const std::uint32_t mode = big_endian(entry.substr(mode_offset, 4));
    const patch::Mode plain = (mode & S_IXUSR) != 0 ? patch::Mode::executable : patch::Mode::file;
    return {S_ISLNK(mode) ? patch::Mode::link : plain,
            to_hex(entry.substr(id_offset, flags_offset - id_offset))};
}

}  // namespace

std::map<std::string, patch::Version> tracked_paths(std::string_view index) {
    std::map<std::string, patch::Version> paths;
    if (index.size() < index_head_size || !index.starts_with("DIRC")) return paths;
    const bool compressed = big_endian(index.substr(4, 4)) == 4;
    std::uint32_t left = big_endian(index.substr(8, 4));
    index.remove_prefix(index_head_size);

    std::string path;
    for (; left != 0 && index.size() > flags_offset + 2; --left) {
        const bool extended = (big_endian(index.substr(flags_offset, 2)) & more_flags) != 0;
        std::size_t at = flags_offset + (extended ? 4 : 2);
        const std::size_t dropped = compressed ? read_dropped(index, at) : path.size();
        const std::size_t end = index.find('\0', at);
        if (end == std::string_view::npos || dropped > path.size()) break;
        path.resize(path.size() - dropped);
        path += index.substr(at, end - at);
        if (path.size() > max_tree_path) break;
        paths.emplace_hint(paths.end(), path, version_in(index));
        const std::size_t size = compressed ? end + 1 : (end / 8 + 1) * 8;
        index.remove_prefix(std::min(size, index.size()));
    }
    return paths;
}

}  // namespace cordon::git
