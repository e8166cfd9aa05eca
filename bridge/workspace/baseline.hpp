// The baseline: the project as the agent was given it.
//
// For each repository it is a copy of git's index, in a repository of ours that borrows the project's
// objects. Only the files that differ from an index are stored.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "bridge/workspace/git.hpp"

namespace cordon::workspace {

// A git repository: the project's own, the one that it lies in, or one inside it. A project that has none
// gets an empty one.
struct Repository {
    std::string work_tree, git_dir, common_dir;  // Canonical. The empty one has only the first.
    std::vector<std::size_t> stores;             // In Baseline::stores. The first is its own.
    std::string formats;                         // The settings that say how its data is laid out.
    std::string head;                            // Empty before the first commit.
    std::map<std::string, std::string> refs;     // A stash's entries are "stash/" and their id.
};

// A file that its index does not describe.
struct Exception {
    enum class Kind : std::uint8_t {
        absent,
        stored,  // In "files", under its path.
        known,   // Too large to store. It is the host's file for as long as that has the same identity.
    };
    Kind kind = Kind::absent;
    std::string identity;
};

struct Store {
    std::string source, shown_at;
};

struct Baseline {
    std::string project;
    std::string outside;  // The repository's folder, if the project does not hold it.
    std::int64_t started = 0;
    std::vector<Store> stores;             // Folders of objects.
    std::vector<Repository> repositories;  // The first covers the project, and the others are inside it.
    std::map<std::string, Exception> exceptions;
    std::set<std::string> hidden;  // Files and folders that the agent was not shown.
    // The project's files that the operator's git reads as settings, or runs. `apply` protects them.
    std::set<std::string> obeyed;
    // The files that a resumed run took over although a full disk may have cut them short, each with the time
    // of its last change.
    std::map<std::string, std::int64_t> maybe_cut_short;

    [[nodiscard]] static Baseline read(const std::string& folder);
    void write(int folder) const;

    [[nodiscard]] bool hides(std::string_view path) const;
    // The index of the innermost repository that holds the path.
    [[nodiscard]] std::size_t repository_of(std::string_view path) const;
    // A path in the project as that repository names it.
    [[nodiscard]] std::string to_repository(const Repository& repository, std::string_view path) const;
    // The reverse. A path that is outside the project starts with "../".
    [[nodiscard]] std::string to_project(const Repository& repository, std::string_view path) const;
    // Where the layer has a folder of git's.
    [[nodiscard]] std::string in_layer(std::string_view git_folder) const;
};

// Where a role finds things.
struct Places {
    std::string git;       // The program.
    std::string baseline;  // Its folder.
    std::string scratch;
    // Empty, or a folder that holds what the agent was given, each under the path that it has for the agent.
    std::string view;

    [[nodiscard]] std::string index_folder(std::size_t repository) const;
    [[nodiscard]] Words stores_of(const Baseline& all, const Repository& repository) const;
    // git, with the index of the baseline and the host's files as they are now.
    [[nodiscard]] Git at_baseline(const Baseline& all, std::size_t repository) const;
    // A path in `scratch` that nothing has yet.
    [[nodiscard]] std::string fresh(std::string_view name) const;
};

}  // namespace cordon::workspace
