// The keys of [agent] that shape its command only when a run starts.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// After `command` come `resume` if the run resumes, `arguments`, and those of the command line.
void add_arguments(Config& config, bool resuming, const std::vector<std::string>& given);

// Has a shell in the sandbox write `files` before it becomes the agent. So nothing with privilege writes into
// a HOME that an earlier agent may have filled with links.
void write_files_first(Config& config);

}  // namespace cordon::inspector
