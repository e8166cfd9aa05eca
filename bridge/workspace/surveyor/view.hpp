// Prepares what the agent will see of the project.
#pragma once

#include "bridge/workspace/blobs.hpp"
#include "bridge/workspace/surveyor/search.hpp"
#include "bridge/workspace/surveyor/settings.hpp"
#include "bridge/workspace/surveyor/snapshot.hpp"

namespace cordon::workspace {

// Makes the folders down to `path` below `prefix` in `root`, with the modes that the project's have.
void mirror_folders(int project, std::string_view path, int root, std::string_view prefix);

// Fills the layer between the project and the agent's. It hides the baseline's hidden paths, and has copies
// of the `copied` ones.
void write_mask(const Baseline& baseline, const Paths& copied, int mask);

// In place of an overlay: copies the project into the agent's layer. For the collector, `mask` gets a list of
// what was copied, and the project's rules of what to ignore.
void copy_project(const Baseline& baseline, int layers, int mask);

// Gives the agent a git folder of its own, with the project's refs and index. It borrows the objects, and so
// stays whole whatever the operator's git does meanwhile.
struct PrivateRepository {
    const Places& places;
    const Baseline& baseline;
    std::size_t number;
    int layers;

    void make(const Settings& settings, const Unseen& unseen, const Search& search) const;
    void borrow_objects() const;
};

}  // namespace cordon::workspace
