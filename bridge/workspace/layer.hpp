// A layer: all that the agent wrote over a folder, as whole files, and marks for what it removed.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {

struct Item {
    // The numbers are stored in journals.
    enum class Kind : std::uint8_t {
        file,
        link,
        folder,      // What the project has in it shows through.
        new_folder,  // Nothing shows through.
        removed,
        unreadable,
        too_deep,
        too_sparse,
        gone,  // Only in a journal: the layer has this path no longer.
    };
    Kind kind = Kind::gone;
    mode_t permissions = 0;
    std::uint64_t size = 0, inode = 0;
    std::int64_t modified = 0, changed = 0;

    [[nodiscard]] bool has_content() const { return kind == Kind::file || kind == Kind::link; }
    [[nodiscard]] bool is_folder() const { return kind == Kind::folder || kind == Kind::new_folder; }
    // Why it cannot be kept. Empty if it can.
    [[nodiscard]] std::string_view fault() const;

    bool operator==(const Item&) const = default;
};

using Items = std::map<std::string, Item>;

struct Layer {
    Fd root;
    std::string path;  // Of the root, for git.
    Items items;
    // The paths that the guard allowed, if the layer came from a journal.
    std::set<std::string> judged;
    bool in_memory = false;  // Or it was, when the agent wrote it.

    [[nodiscard]] const Item* find(const std::string& name) const;
};

// Adds `folder` and all that is in it.
void read_items(int root, const std::string& folder, Items& items);
// The agent's version of the project and of its repository.
[[nodiscard]] Items read_work_items(int root);
[[nodiscard]] Item describe(const struct stat& about);
void mark_as_new(int folder);

// Erases what lies inside `folder`.
void erase_inside(Items& items, const std::string& folder);

// A file's content as one number, to tell whether it has changed.
[[nodiscard]] std::uint64_t checksum_of(int root, const std::string& path);

}  // namespace cordon::workspace
