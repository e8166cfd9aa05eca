// How the files of a dead sandbox leave: from the inspector's mounts, through the collector and the guard,
// into STATE/RUN/released/.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/protocol/control.hpp"

namespace cordon {

// A tree that the run does not have is /dev/null.
namespace collector_slot {
enum : int {
    guard = helper_slot::first_free,
    manifest,
    project,     // What the agent was shown, without its changes.
    workspace,   // With them.
    upper,       // The overlay's upper layer. A copy has none.
    repository,  // A linked worktree's git folder, which lies outside the project.
    home,
};
}

// Slot 1 takes a line for the operator about each file that is in the way.
namespace applier_slot {
enum : int { stored = 3, folder };
}

namespace collection {

// Each holds for the patch, and again for HOME.
inline constexpr std::size_t max_files = 50'000;
inline constexpr std::size_t max_file_size = 64 << 20;
inline constexpr std::size_t max_content = 512 << 20;  // Of all changed files, before compression.
inline constexpr std::size_t max_size = 256 << 20;

// The manifest starts with this. For a copy, a ManifestEntry and its path follow for all that was copied.
struct ManifestHead {
    // In nanoseconds. A file of the project with a later ctime is not the one that the agent started from.
    std::int64_t started;
    // A file of the copy with no later ctime has not been written to, unless through a mapping.
    std::int64_t copied;
};

struct ManifestEntry {
    std::uint64_t inode;
    std::uint32_t type, path_size;
};

// On one byte from the guard, the collector sends this and `size` bytes: for the patch, then for HOME.
struct Parcel {
    std::uint64_t size;
    std::uint64_t ignored;   // Changed files that the project ignores, and FIFOs and the like.
    std::uint64_t left_out;  // Changes that were lost.
};

// The applier's exit code.
enum class Applied : std::uint8_t { all, conflict, needs_allow, damaged, failed, half_done };

// A stored file starts with a line of its kind, the format's version, and the size of the rest.
inline constexpr std::string_view changes_kind = "cordon-changes 1 ";
inline constexpr std::string_view home_kind = "cordon-home 1 ";

inline std::string first_line(std::string_view kind, std::size_t size) {
    return std::string(kind) + std::to_string(size) + "\n";
}

// What follows the first line. Nothing if the file is of another kind or version, or was cut short.
inline std::optional<std::string_view> stored_content(std::string_view kind, std::string_view file) {
    const std::size_t start = file.find('\n') + 1;
    if (file.substr(0, start) != first_line(kind, file.size() - start)) return std::nullopt;
    return file.substr(start);
}

inline constexpr std::size_t max_stored = max_size + 64;

}  // namespace collection
}  // namespace cordon
