// One walk over the project's names, before the agent sees any of them.
#pragma once

#include "bridge/workspace/blobs.hpp"
#include "common/files/patterns.hpp"

namespace cordon::workspace {

struct Search {
    Patterns exclude, include;
    // Without root, an overlay cannot copy up what has another owner or group than ours.
    bool wants_foreign = false;
};

struct Found {
    Paths excluded;
    Paths secrets;  // By their names, or a login in them. Whether git tracks them is not known yet.
    Paths foreign;
    Words with_git;  // The folders that have a ".git".
};

[[nodiscard]] Found search_project(int project, const Search& search);

// Adds the files with a login in a git folder that the agent sees as it is.
void search_git_folder(int project, const std::string& folder, const Search& search, Paths& secrets);

// Whether a file that git tracks is there to be read, although its name is a secret's.
[[nodiscard]] bool is_example(int project, const std::string& path);

}  // namespace cordon::workspace
