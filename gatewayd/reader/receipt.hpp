#pragma once

#include "gatewayd/reader/stored.hpp"

namespace cordon::reader {

// What is wrong with a receipt of this report; empty if nothing is. Without a key, anyone can have signed it.
[[nodiscard]] std::string fault_in_receipt(const json::Value& envelope, const json::Value& report,
                                           std::string_view key);

}  // namespace cordon::reader
