// The replay role: for `cordon try --from` and `cordon suggest`, puts stored calls to the guard's own code.
// Holds:          a plan, the rows of stored runs and, with --key, their payload; stdout. It has the guard's
// filter. If compromised: can misreport them, or print them. Arguments:      "compare" or "suggest"; "text"
// or "json"; "labels" or "arguments"; a scratch folder.
#pragma once

#include <string>
#include <vector>

namespace cordon::gatewayd {

int replay_main(const std::vector<std::string>& args);

}  // namespace cordon::gatewayd
