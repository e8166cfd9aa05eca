#include "gatewayd/reader/receipt.hpp"

#include <algorithm>

#include "common/protocol/receipt.hpp"
#include "common/text/keys.hpp"

namespace cordon::reader {
namespace {

bool is_signed(const json::Value& envelope, std::string_view statement, std::string_view key) {
    const std::string bytes = receipt::signed_bytes(statement);
    return std::ranges::any_of(envelope["signatures"].array(), [&](const json::Value& each) {
        const std::string signature = from_base64(each["sig"].string()).value_or("");
        return signature.size() == crypto_sign_BYTES &&
               crypto_sign_verify_detached(as_bytes(signature), as_bytes(bytes), bytes.size(),
                                           as_bytes(key)) == 0;
    });
}

}  // namespace

std::string fault_in_receipt(const json::Value& envelope, const json::Value& report, std::string_view key) {
    const auto payload = from_base64(envelope["payload"].string());
    if (!payload || envelope["payloadType"].string() != receipt::payload_type)
        return "receipt.json is damaged";
    if (!key.empty() && !is_signed(envelope, *payload, key))
        return "receipt.json was changed, or another key than --key signed it";
    // Exactly the bytes that were verified.
    const json::Value statement = json::parse(*payload).value_or(json::Value());
    if (statement["_type"].string() != receipt::statement_type ||
        statement["predicateType"].string() != receipt::predicate_type)
        return "receipt.json is damaged, or has a format newer than this Cordon knows";
    const std::string digest = receipt::report_digest(report);
    const bool covered =
        std::ranges::any_of(statement["subject"].array(), [&digest](const json::Value& subject) {
            return subject["name"].string() == "report.json" &&
                   subject["digest"]["sha256"].string() == digest;
        });
    return covered ? "" : "report.json is not the report that the receipt was signed for";
}

}  // namespace cordon::reader
