// The part of git's patch format that the collector writes, and nothing more.
//
// A header is accepted only in the one spelling that `header` gives it, and hunks are counted as git counts
// them. So the paths that the guard reads here are those that `cordon apply` and `git apply` would touch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::patch {

enum class Mode : std::uint8_t { absent, file, executable, link };

// A path's state before or after a change.
struct Version {
    Mode mode = Mode::absent;
    std::string id = std::string(40, '0');  // git's name for the content.

    bool operator==(const Version&) const = default;
};

enum class Encoding : std::uint8_t { none, hunks, binary };

// A link that replaces a file, or the reverse, is a deletion and then a creation.
struct Change {
    std::string path;
    Version before, after;
    Encoding encoding = Encoding::none;
    std::string_view body;  // What follows the header.
};

struct HunkRange {
    std::size_t old_start = 0, old_lines = 0, new_start = 0, new_lines = 0;
};

inline constexpr std::string_view no_newline = "\\ No newline at end of file\n";
// Lines that name what was left out come before the first change, where git skips them.
inline constexpr std::string_view note_prefix = "# ";
// Where `apply` keeps its files while it works, at the top of the project.
inline constexpr std::string_view staging_folder = ".cordon-apply";

// git's own folder under any spelling that some file system takes for it, or the staging folder.
[[nodiscard]] bool is_reserved(std::string_view name);
// As git quotes a path: in ASCII, and unchanged if it has no odd byte.
[[nodiscard]] std::string quote(std::string_view path);

[[nodiscard]] std::string header(const Change& change);
[[nodiscard]] std::string header(const HunkRange& range);

// Removes the first line from `text`, and returns it with its newline, if it has one.
std::string_view take_line(std::string_view& text);
[[nodiscard]] std::optional<HunkRange> parse_range(std::string_view line);
// Nothing unless all of it is well formed, in order of path, and within the limits. Bodies point into `text`.
[[nodiscard]] std::optional<std::vector<Change>> parse(std::string_view text);

}  // namespace cordon::patch
