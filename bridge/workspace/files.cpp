#include "bridge/workspace/files.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>

namespace cordon::workspace {
namespace {

constexpr std::int64_t second = 1'000'000'000;

// Makes room for a new entry, and gives the folder that it goes in.
Fd clear_place(int root, std::string_view path) {
    Fd parent = make_folders(root, parent_of(path));
    remove_tree(parent.get(), last_name(path));
    return parent;
}

// Holes stay holes.
bool copy_data(int from, int to, const struct stat& about) {
    const bool sparse = about.st_blocks * 512 < about.st_size;
    for (off_t at = 0; at < about.st_size;) {
        if (sparse) at = ::lseek(from, at, SEEK_DATA);
        if (at < 0) break;
        const off_t end = sparse ? ::lseek(from, at, SEEK_HOLE) : about.st_size;
        if (end < 0 || (sparse && ::lseek(to, at, SEEK_SET) < 0)) return false;
        const ssize_t sent = ::sendfile(to, from, &at, end - at);
        if (sent < 0) return false;
        if (sent == 0) break;
    }
    return !sparse || ::ftruncate(to, about.st_size) == 0;
}

}  // namespace

void throw_errno(std::string_view subject) {
    const Outcome outcome = errno == ENOSPC || errno == EDQUOT ? Outcome::no_room : Outcome::refused;
    throw Trouble{std::string(subject) + ": " + std::strerror(errno), outcome};
}

bool lies_in(std::string_view path, std::string_view folder) {
    if (folder.empty()) return true;
    return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

std::string path_below(std::string_view path, std::string_view folder) {
    if (folder.empty()) return std::string(path);
    return std::string(path.substr(std::min(path.size(), folder.size() + 1)));
}

bool is_reserved(std::string_view name) {
    if (!name.starts_with('.') && !name.contains('~')) return false;
    std::string plain = ascii_lower(name.substr(0, name.find_first_of(":\\")));
    while (plain.ends_with('.') || plain.ends_with(' ')) plain.pop_back();
    return plain == ".git" || plain == "git~1" || plain.starts_with(marker_name);
}

bool has_reserved_name(std::string_view path) {
    return std::ranges::any_of(split_at(path, '/'), is_reserved);
}

std::string identity_of(const struct stat& about) {
    return std::to_string(about.st_ino) + ' ' + std::to_string(about.st_mode) + ' ' +
           std::to_string(about.st_size) + ' ' + std::to_string(nanoseconds(about.st_mtim)) + ' ' +
           std::to_string(nanoseconds(about.st_ctim));
}

// The clock by which files are dated.
std::int64_t time_now() {
    timespec time{};
    check(::clock_gettime(CLOCK_REALTIME_COARSE, &time) == 0, "the clock");
    return nanoseconds(time);
}

Fd open_folder(const std::string& path) {
    Fd folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    check(static_cast<bool>(folder), path);
    return folder;
}

Fd make_folder(const std::string& path) {
    check(::mkdir(path.c_str(), 0755) == 0 || errno == EEXIST, path);
    return open_folder(path);
}

Fd make_folders(int root, std::string_view path, mode_t mode) {
    if (Fd folder = open_beneath(root, path, O_RDONLY | O_DIRECTORY)) return folder;
    check(errno == ENOENT && !path.empty(), path);
    const Fd parent = make_folders(root, parent_of(path), mode);
    // Another command may have made it just now. The open below still takes nothing but a folder.
    check(::mkdirat(parent.get(), std::string(last_name(path)).c_str(), mode) == 0 || errno == EEXIST, path);
    Fd folder = open_beneath(parent.get(), last_name(path), O_RDONLY | O_DIRECTORY);
    check(static_cast<bool>(folder), path);
    return folder;
}

Fd create_file(int root, std::string_view path, mode_t mode) {
    constexpr int fresh = O_RDWR | O_CREAT | O_EXCL;
    Fd file = open_beneath(root, path, fresh, mode);
    if (!file) file = open_beneath(clear_place(root, path).get(), last_name(path), fresh, mode);
    check(static_cast<bool>(file), path);
    return file;
}

void write_file(int root, std::string_view path, std::string_view content) {
    check(write_all(create_file(root, path).get(), content), path);
}

void make_link(int root, std::string_view path, const std::string& target) {
    const std::string name(last_name(path));
    check(::symlinkat(target.c_str(), clear_place(root, path).get(), name.c_str()) == 0, path);
}

void make_whiteout(int root, std::string_view path) {
    const std::string name(last_name(path));
    check(::mknodat(clear_place(root, path).get(), name.c_str(), S_IFCHR, 0) == 0, path);
}

void remove_tree(int root, std::string_view path) {
    const Fd parent = open_beneath(root, parent_of(path), O_PATH | O_DIRECTORY);
    const std::string name(last_name(path));
    if (!parent || ::unlinkat(parent.get(), name.c_str(), 0) == 0 || errno == ENOENT) return;
    check(errno == EISDIR, path);
    for (const auto& [inner, entry] : list_beneath(root, path).value_or(Listing()))
        remove_tree(root, join_path(path, inner));
    check(::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) == 0, path);
}

void set_mode_and_time(int file, mode_t mode, std::int64_t modified) {
    modified = std::max<std::int64_t>(modified, 0);
    const timespec time{modified / second, modified % second};
    const std::array times{time, time};
    check(::fchmod(file, mode & 0777) == 0 && ::futimens(file, times.data()) == 0, "a new file");
}

bool copy_file(int from_root, std::string_view from, int to_root, std::string_view to) {
    const Fd source = open_beneath(from_root, from, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!source && errno == ELOOP) {
        const auto about = stat_beneath(from_root, from);
        const auto target = about ? read_beneath(from_root, from, *about) : std::nullopt;
        if (target) make_link(to_root, to, *target);
        return target.has_value();
    }
    struct stat about{};
    if (!source || ::fstat(source.get(), &about) != 0 || !S_ISREG(about.st_mode)) return false;
    const Fd copy = create_file(to_root, to, 0600);
    check(copy_data(source.get(), copy.get(), about), to);
    set_mode_and_time(copy.get(), about.st_mode, nanoseconds(about.st_mtim));
    return true;
}

void copy_tree(int from_root, const std::string& from, int to_root, const std::string& to) {
    const auto listing = list_beneath(from_root, from);
    if (!listing) {
        std::ignore = copy_file(from_root, from, to_root, to);
        return;
    }
    make_folders(to_root, to);
    for (const auto& [name, entry] : *listing) {
        const std::string inner = join_path(from, name);
        if (is_plain_path(inner)) copy_tree(from_root, inner, to_root, join_path(to, name));
    }
}

std::string start_records(const std::string& kind) {
    std::string text;
    append_record(text, {kind, "1"});
    return text;
}

std::vector<Record> read_records(int root, std::string_view path, const std::string& kind) {
    const Fd file = open_beneath(root, path, O_RDONLY);
    const auto text = file ? read_all(file.get(), SIZE_MAX - 1) : std::nullopt;
    check(text.has_value(), path);
    auto records = parse_records(*text);
    if (!records || records->empty() || records->front() != Record{kind, "1"})
        throw Trouble{"the stored work is damaged, or from a newer Cordon"};
    records->erase(records->begin());
    return std::move(*records);
}

}  // namespace cordon::workspace
