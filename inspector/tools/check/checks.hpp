// The checks of `cordon check`. Each lives in a file beside this one, and has a row in a table of check.cpp.
#pragma once

#include "inspector/tools/check/checklist.hpp"
#include "inspector/tools/rehearse.hpp"

namespace cordon::inspector {

using Check = void(const Config& config, Checklist& list);
using RehearsalCheck = void(const Config& config, const Rehearsal& found, Checklist& list);

Check describe_baseline;
Check check_host;
Check check_digests;

RehearsalCheck check_launch;
RehearsalCheck check_servers;
RehearsalCheck describe_trust;
RehearsalCheck check_instructions;
RehearsalCheck warn_of_unreadable_files;

Check check_workspace;
Check warn_of_bypasses;
Check warn_of_http_requests;
Check check_hidden_values;
Check describe_flows;

}  // namespace cordon::inspector
