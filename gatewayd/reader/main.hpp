// The reader: the only process that parses a stored audit.
// Holds:          one run's files, opened before it is confined; stdout and stderr.
// If compromised: can misreport that run.
// Arguments:      a verb, the run's folder, the file of --key, and the other options as JSON. From the
// inspector.
#pragma once

#include <span>
#include <string>

namespace cordon::reader {

// Returns the exit code.
int enter(std::span<const std::string> arguments);

}  // namespace cordon::reader
