// Files and folders, for roles that stop at the first thing that goes wrong. No link is ever followed below
// the folder that a function is given.
#pragma once

#include <sys/stat.h>

#include <charconv>
#include <string>

#include "common/files/records.hpp"
#include "common/files/tree.hpp"
#include "common/protocol/workspace.hpp"

namespace cordon::workspace {

struct Trouble {
    std::string message;
    Outcome outcome = Outcome::refused;
};

// Throws a Trouble with errno's text.
[[noreturn]] void throw_errno(std::string_view subject);

inline void check(bool done, std::string_view subject) {
    if (!done) throw_errno(subject);
}

template <typename Number>
[[nodiscard]] Number to_number(std::string_view digits, int base = 10) {
    Number number{};
    if (digits.empty() || std::from_chars(digits.begin(), digits.end(), number, base).ptr != digits.end())
        throw Trouble{"the stored work is damaged, or from a newer Cordon"};
    return number;
}

[[nodiscard]] bool lies_in(std::string_view path, std::string_view folder);
// `path` without `folder`, in which it lies.
[[nodiscard]] std::string path_below(std::string_view path, std::string_view folder);
// git's own folder under any spelling that some file system takes for it, or one of the applier's files.
[[nodiscard]] bool is_reserved(std::string_view name);
[[nodiscard]] bool has_reserved_name(std::string_view path);
// A file of this name lies at the top of a project while `apply` is changing it. The drafts of new files have
// names that start the same way.
inline constexpr std::string_view marker_name = ".cordon-apply";

// Differs whenever the file was written, replaced or given another mode.
[[nodiscard]] std::string identity_of(const struct stat& about);
[[nodiscard]] std::int64_t time_now();

// These two take a whole path, which is ours or the operator's.
[[nodiscard]] Fd open_folder(const std::string& path);
Fd make_folder(const std::string& path);

// Makes the folder, and those above it.
Fd make_folders(int root, std::string_view path, mode_t mode = 0755);
// Replaces whatever is there, and makes the folders above it.
[[nodiscard]] Fd create_file(int root, std::string_view path, mode_t mode = 0644);
void write_file(int root, std::string_view path, std::string_view content);
void make_link(int root, std::string_view path, const std::string& target);
void make_whiteout(int root, std::string_view path);
// Does nothing if it is not there.
void remove_tree(int root, std::string_view path);

// Copies a file or a link, with its mode and time. False, with errno, if it cannot be read.
[[nodiscard]] bool copy_file(int from_root, std::string_view from, int to_root, std::string_view to);
// Copies what can be read, and passes over the rest.
void copy_tree(int from_root, const std::string& from, int to_root, const std::string& to);
void set_mode_and_time(int file, mode_t mode, std::int64_t modified);

// The first record of a file names the file's kind and the version of its format.
[[nodiscard]] std::string start_records(const std::string& kind);
[[nodiscard]] std::vector<Record> read_records(int root, std::string_view path, const std::string& kind);

}  // namespace cordon::workspace
