// receipt.json: an in-toto statement in a DSSE envelope. The inspector writes it, and the reader checks it.
#pragma once

#include <string>
#include <string_view>

#include "common/json/json.hpp"
#include "common/text/sha256.hpp"

namespace cordon::receipt {

inline constexpr const char* file_name = "receipt.json";
inline constexpr std::string_view payload_type = "application/vnd.in-toto+json";
inline constexpr std::string_view statement_type = "https://in-toto.io/Statement/v1";
// The last part is the receipt's format.
inline constexpr std::string_view predicate_type = "urn:cordon:receipt:1";

// What DSSE signs.
inline std::string signed_bytes(std::string_view statement) {
    std::string bytes = "DSSEv1 " + std::to_string(payload_type.size()) + ' ';
    bytes.append(payload_type).append(' ' + std::to_string(statement.size()) + ' ');
    return bytes.append(statement);
}

// Of report.json, byte for byte as the inspector writes it.
inline std::string report_digest(const json::Value& report) {
    return Sha256().add(json::dump(report)).add("\n").hex();
}

}  // namespace cordon::receipt
