// The agent's commits on their way into the project's repositories, which gain objects and refs and no more.
#pragma once

#include "bridge/workspace/applier/session.hpp"

namespace cordon::workspace {

// These three put the objects into the repository, and say which refs are to move. They move none.
// Each of the agent's refs, under cordon/RUN/, but for its HEAD if that arrives in another way.
[[nodiscard]] std::vector<RefMove> plan_branches(const Session& session, const Commits& commits,
                                                 bool head_arrives);
// Its commits on the branch that is checked out. Nothing if that has them all.
[[nodiscard]] std::optional<RefMove> plan_on_current_branch(const Session& session, const Commits& commits);
// Its commits, and one more for what it left uncommitted in `paths`, on a new branch in each repository that
// has either.
[[nodiscard]] std::vector<RefMove> plan_new_branch(Session& session, const std::vector<Commits>& all,
                                                   const Paths& paths);

[[nodiscard]] std::string value_of_ref(const Session& session, const RefMove& move);
void move_refs(const Session& session, const std::vector<RefMove>& moves);
// Those of them that have moved.
void take_back_refs(const Session& session, const std::vector<RefMove>& moves);

}  // namespace cordon::workspace
