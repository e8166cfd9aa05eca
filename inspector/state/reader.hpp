// The inspector parses no stored audit. It starts gatewayd's reader, which confines itself first.
#pragma once

#include "inspector/state/folder.hpp"

namespace cordon::inspector {

struct ReaderTask {
    std::string verb;
    fs::path folder;
    std::string key;  // The file that --key names.
    json::Object options;
};

struct Reading {
    std::optional<int> status;  // Nothing if the reader did not end in time.
    std::string complaint;      // Why it failed, if it did.
};

[[nodiscard]] std::vector<std::string> reader_arguments(const ReaderTask& task);
// Waits for the reader, whose stdout is `output`.
[[nodiscard]] Reading run_reader(const ReaderTask& task, const Fd& output);

// Moves a dead run's write-ahead log into its database. Returns why it could not, or nothing.
[[nodiscard]] std::optional<std::string> fold_audit(const fs::path& run);
[[nodiscard]] bool has_unfolded_audit(const fs::path& run);

}  // namespace cordon::inspector
