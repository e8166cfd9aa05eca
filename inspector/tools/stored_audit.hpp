// What the tools ask of a stored audit. Each has gatewayd's reader do the parsing.
#pragma once

#include <optional>
#include <string>

#include "inspector/state/reader.hpp"

namespace cordon::inspector {

// This process becomes the reader.
[[noreturn]] void become_reader(const ReaderTask& task);

// What `audit verify --key --json` prints.
[[nodiscard]] json::Value verify_stored_run(const fs::path& run, const std::string& key);

// The batches of common/protocol/exported.hpp. Rejects a run that does not verify.
[[nodiscard]] std::string read_missed_spans(const fs::path& run);

// Writes what `audit show --json --key` prints. Returns why it could not, or nothing.
[[nodiscard]] std::optional<std::string> print_rows_to(const Fd& output, const fs::path& run,
                                                       const std::string& key);

// Whether the run can have no row from `moment` on.
[[nodiscard]] bool has_no_row_since(const StoredRun& run, Moment moment);

}  // namespace cordon::inspector
