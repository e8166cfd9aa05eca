// Rows as a table.
#pragma once

#include "gatewayd/reader/rows.hpp"

namespace cordon::reader {

[[nodiscard]] std::string table_heading();
[[nodiscard]] std::string table_line(const StoredRow& row);

// Why the rows could not be read to their end, and what to do.
[[nodiscard]] std::string explain_unread(const Stored& run);

}  // namespace cordon::reader
