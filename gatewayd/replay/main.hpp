// The replay role: for `cordon try --from` and `cordon suggest`, puts stored calls to the guard's own code.
// It runs under the guard's filter.
//
// Holds:          a plan, the rows of stored runs and, with --key, their payload. It writes to stdout.
// If compromised: can misreport those runs, or print their payload.
// Arguments:      "compare" or "suggest"; "text" or "json"; "labels" or "arguments"; a scratch folder.
#pragma once

#include <string>
#include <vector>

namespace cordon::gatewayd {

int replay_main(const std::vector<std::string>& args);

}  // namespace cordon::gatewayd
