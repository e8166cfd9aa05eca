#include "common/files/tree.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>

namespace cordon {

Fd open_beneath(int root, std::string_view path, int flags, mode_t mode) {
    const std::string name(path.empty() ? "." : path);
    const open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC),
                       .mode = mode,
                       .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return Fd(static_cast<int>(::syscall(SYS_openat2, root, name.c_str(), &how, sizeof how)));
}

std::optional<Listing> list_beneath(int root, std::string_view path) {
    const Fd folder = open_beneath(root, path, O_RDONLY | O_DIRECTORY);
    if (!folder) return std::nullopt;
    Listing listing;
    alignas(dirent64) std::array<char, 32 << 10> records;
    while (true) {
        const ssize_t size = ::getdents64(folder.get(), records.data(), records.size());
        if (size < 0) return std::nullopt;
        if (size == 0) return listing;
        for (ssize_t at = 0; at < size;) {
            const auto* record = reinterpret_cast<const dirent64*>(&records.at(at));
            at += record->d_reclen;
            const std::string_view name = record->d_name;
            if (name == "." || name == "..") continue;
            Entry entry{record->d_ino, record->d_type};
            struct stat about{};
            if (entry.type == DT_UNKNOWN &&
                ::fstatat(folder.get(), record->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0) {
                entry.type = static_cast<unsigned char>(IFTODT(about.st_mode));
            }
            listing.emplace(name, entry);
        }
    }
}

std::optional<struct stat> stat_beneath(int root, std::string_view path) {
    const Fd handle = open_beneath(root, path, O_PATH | O_NOFOLLOW);
    struct stat about{};
    if (!handle || ::fstat(handle.get(), &about) != 0) return std::nullopt;
    return about;
}

std::optional<std::string> read_beneath(int root, std::string_view path, const struct stat& about) {
    if (S_ISLNK(about.st_mode)) {
        const Fd link = open_beneath(root, path, O_PATH | O_NOFOLLOW);
        std::array<char, PATH_MAX> target{};
        const ssize_t size = link ? ::readlinkat(link.get(), "", target.data(), target.size()) : -1;
        if (size < 0) return std::nullopt;
        return std::string(target.data(), size);
    }
    // It may have become a FIFO since it was described.
    const Fd file = open_beneath(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file) return std::nullopt;
    return read_all(file.get(), about.st_size);
}

bool is_plain_path(std::string_view path) {
    if (path.empty() || path.size() > max_tree_path || path.ends_with('/') || path.contains('\0'))
        return false;
    const std::vector<std::string_view> names = split_at(path, '/');
    return names.size() <= max_tree_depth && std::ranges::none_of(names, [](std::string_view name) {
               return name.empty() || name == "." || name == "..";
           });
}

std::string join_path(std::string_view folder, std::string_view name) {
    return std::string(folder).append(folder.empty() ? "" : "/").append(name);
}

std::string_view parent_of(std::string_view path) {
    return path.contains('/') ? path.substr(0, path.rfind('/')) : std::string_view();
}

std::string_view last_name(std::string_view path) {
    return path.contains('/') ? path.substr(path.rfind('/') + 1) : path;
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    while (!text.empty()) {
        pieces.push_back(text.substr(0, text.find(separator)));
        text.remove_prefix(std::min(text.size(), pieces.back().size() + 1));
    }
    return pieces;
}

std::string ascii_lower(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

}  // namespace cordon
