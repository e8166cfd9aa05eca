// The two ways to keep excluded files from the agent: hide them under an overlay, or leave them out of a
// copy.
#pragma once

#include "common/files/patterns.hpp"
#include "inspector/runtime/bubblewrap/owner.hpp"

namespace cordon::inspector {

// A folder of the host that the agent gets a private version of.
struct Original {
    int folder;
    std::string name;    // For messages.
    std::string prefix;  // What the patterns call it: "" for the project, ".git" for a repository beside it.
    const Patterns& excluded;
    Ids agent;  // Who owns the private version.
};

// Fills `mask`, a layer to go over the original, with a whiteout for each excluded path.
void write_mask(const Original& original, int mask);

// Fills `target`, and returns the manifest's entries. Files that the operator cannot read are passed over.
[[nodiscard]] std::string write_copy(const Original& original, int target);

}  // namespace cordon::inspector
