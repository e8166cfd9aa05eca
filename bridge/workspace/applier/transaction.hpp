// Makes one step happen on the host, whole or not at all, and on disk before it returns.
//
// The step is recorded first, with both versions of every file. Each file is then replaced by a rename, so a
// crash leaves it as one version or the other, and whoever comes next can put the project back.
#pragma once

#include "bridge/workspace/applier/session.hpp"

namespace cordon::workspace {

// `identities` are those of the host's files when they were merged.
void carry_out(Session& session, Step step, const std::map<std::string, std::string>& identities);

// Takes back what there is of an unfinished step, but for the files that the operator has changed since.
void roll_back(Session& session);

}  // namespace cordon::workspace
