// Puts the agent's commits on top of the operator's, with no working tree.
#pragma once

#include "bridge/workspace/git.hpp"

namespace cordon::workspace {

// `git`, with the author and the committer that `operators` would record.
[[nodiscard]] Git with_identity(const Git& git, const Git& operators);

// A commit that has `onto`, and what the agent committed from `since` to `head`. Either of `since` and `onto`
// may be empty. A line of commits is made again, each with its author and message; anything else is merged.
[[nodiscard]] std::string replay(const Git& git, const std::string& since, const std::string& head,
                                 const std::string& onto, const std::string& run);

}  // namespace cordon::workspace
