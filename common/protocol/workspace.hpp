// What the inspector, the guard and the workspace's roles in bridge/workspace/ agree on.
//
// The agent writes to a layer over the project. Where nothing could deny the release, that layer is a folder
// of the store. Otherwise it is in memory, and the collector offers checkpoints of it to the guard, which
// adds those that it allows to a journal in the store.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/protocol/control.hpp"

namespace cordon::workspace {

// The store is STATE/RUN/released/work. These are the names in it.
namespace store {
inline constexpr const char* name = "work";
inline constexpr const char* baseline = "baseline";
// The three layers. The second is git's folder, where that lies outside the project.
inline constexpr const char* project = "project";
inline constexpr const char* repository = "repository";
inline constexpr const char* home = "home";
inline constexpr const char* overlay = "overlay";  // The kernel's own working folders.
inline constexpr const char* applied = "applied";
inline constexpr const char* settled = "applied/all";      // Exists while nothing is left to apply.
inline constexpr const char* pending = "applied/pending";  // Exists while the project is half changed.
inline constexpr const char* scratch = "scratch";
inline constexpr const char* restoring = "earlier-home";  // The restorer's own, while it runs.
}  // namespace store

// Where the agent finds the operator's settings for git.
inline constexpr const char* shown_settings = "/.cordon/git/settings";
// The lesser folders and files that the agent is shown for git are below this.
inline constexpr const char* shown_objects = "/.cordon/git";

namespace surveyor_slot {
// `masked` takes a layer that goes between the project and the agent's own. Slot 1 takes the findings.
enum : int { layers = 3, masked, settings };
}  // namespace surveyor_slot
namespace collector_slot {
enum : int { guard = helper_slot::first_free };
}
namespace applier_slot {
enum : int { lock = 3 };
}
namespace restorer_slot {
enum : int { home = 3 };
}

// The exit code of every role but the collector.
enum class Outcome : std::uint8_t { done, refused, conflict, no_room };

enum class Part : std::uint8_t { changes, home };
inline constexpr std::array parts{Part::changes, Part::home};

// A journal has two files. When one has grown stale the other starts afresh, so that a whole one always
// exists.
inline std::string journal_name(Part part, std::uint64_t generation) {
    return std::string(part == Part::home ? "home." : "changes.") + std::to_string(generation % 2);
}

// A journal's file has this line with its generation, and then frames: a line of a word and a size, and that
// many bytes. Only the guard writes the lines. A checkpoint is `paths`, any number of `piece`, and `end`.
inline constexpr std::string_view journal_kind = "cordon-journal 1 ";

inline constexpr Millis checkpoint_interval{2000};
inline constexpr std::size_t max_piece = 1 << 20;
inline constexpr std::size_t max_paths = 200'000;
inline constexpr std::size_t max_listing = 64 << 10;
inline constexpr std::size_t max_path_list = 32 << 20;

// From the collector to the guard, followed by `size` bytes.
struct Message {
    enum class Kind : std::uint32_t {
        offer,        // Opens a checkpoint. Records of "changed" or "deleted", and a path. It is answered.
        fresh_offer,  // The same, for one that holds the whole layer.
        piece,
        end,      // It is answered.
        cancel,   // It is answered, as refused.
        full,     // There is no room left. `since` says when there last was.
        done,     // The last word on `part`, with the counts.
        listing,  // Answers `Word::list`: `files`, and the first of them, each as "M path" and a NUL.
    };
    Kind kind;
    std::uint32_t part;
    std::uint64_t size;
    std::uint64_t files, commits, ignored, left_out;
    std::uint64_t since;  // In nanoseconds from 1970.
};

// From the guard to the collector, as one byte.
enum class Word : std::uint8_t { begin = 1, accepted, refused, finish, list };

}  // namespace cordon::workspace
