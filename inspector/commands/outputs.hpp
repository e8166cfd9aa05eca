// --output and --report: which files they may name, and what the report says before a run has one.
#pragma once

#include <memory>

#include "inspector/commands/options.hpp"
#include "inspector/config/config.hpp"
#include "inspector/supervise/output_file.hpp"

namespace cordon::inspector {

struct Outputs {
    std::unique_ptr<OutputFile> result, report;  // Each is null without its flag.
};

// Rejects a file that the run reads, and one file for both.
[[nodiscard]] Outputs open_outputs(const RunOptions& options, const Config& config, const Fd& input);

// If --report names an earlier run's report, replaces it with one that has only this ending. Any other
// file stays, since without a good configuration nobody knows that it is not a key or a policy.
void supersede_report(const RunOptions& options, Ending ending);

}  // namespace cordon::inspector
