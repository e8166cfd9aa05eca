// The reader: the only process that opens a stored audit, which a compromised guard could have written.
//
// Holds:          one run's files, opened before it is confined, and the key that --key names, if any.
//                 It writes to stdout and stderr.
// If compromised: can misreport that run, or print that key. For `cordon reap` it can also change the audit.
// Arguments:      a verb, the run's folder, the file of --key, and the other options as JSON.
//
// For `cordon audit search` it first stays unconfined, and starts such a reader for each run. That parent
// opens no audit. It filters the readers' lines, and keeps them in the index.
#pragma once

#include <span>
#include <string>

namespace cordon::reader {

// Returns the exit code.
int enter(std::span<const std::string> arguments);

}  // namespace cordon::reader
