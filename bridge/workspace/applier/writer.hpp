// Writes files into the project. A file that is replaced keeps its owner, group, permissions and attributes.
#pragma once

#include "bridge/workspace/history.hpp"
#include "bridge/workspace/merge.hpp"

namespace cordon::workspace {

// Fails at a file that has changed since it was merged, which `identities` shows.
void write_files(int host, const Step& step, const std::map<std::string, std::string>& identities,
                 Blobs& blobs);

// Removes what a `write_files` that was cut short has left lying about.
void tidy_up(int host, const Changes& files);

}  // namespace cordon::workspace
