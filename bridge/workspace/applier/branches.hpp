// The agent's commits on their way into the project's repositories, which gain objects and refs and no more.
#pragma once

#include "bridge/workspace/applier/session.hpp"

namespace cordon::workspace {

// These three put the objects into the repository, and say which refs are to move. They move none.
// Brings each of the agent's refs in under cordon/RUN/. With `head_arrives` its HEAD is left out, since one
// of the other two functions brings that.
[[nodiscard]] std::vector<RefMove> plan_branches(const Session& session, const Commits& commits,
                                                 bool head_arrives);
// Puts the agent's commits on the branch that is checked out. Nothing if that branch has them all.
[[nodiscard]] std::optional<RefMove> plan_on_current_branch(const Session& session, const Commits& commits);
// Makes a new branch of the agent's commits, with one more for what it left uncommitted in `paths`, in each
// repository that has either.
[[nodiscard]] std::vector<RefMove> plan_new_branch(Session& session, const std::vector<Commits>& all,
                                                   const Paths& paths);

[[nodiscard]] std::string value_of_ref(const Session& session, const RefMove& move);
void move_refs(const Session& session, const std::vector<RefMove>& moves);
// Undoes those of the moves that have happened.
void take_back_refs(const Session& session, const std::vector<RefMove>& moves);

}  // namespace cordon::workspace
