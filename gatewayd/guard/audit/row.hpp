// An audit row and its place in the chain. Text in a row is fixed or comes from the configuration.
#pragma once

#include <array>
#include <optional>

#include "common/json/json.hpp"
#include "common/text/sha256.hpp"

namespace cordon::audit {

inline constexpr int format_version = 1;

// The words are stored, and the numbers are not.
enum class Kind : std::uint8_t {
    start,
    fact,  // What the inspector says of the run. Its word is `Row::fact`.
    policy,
    parameter,
    server,
    instructions,
    definition,
    admit,
    untrusted,
    approval,
    intent,
    stream,
    outcome,
    denial,
    refusal,
    revision,
    connection,
    connection_failed,
    transcript,
    server_exit,
    end,
};
inline constexpr std::array<std::string_view, static_cast<int>(Kind::end) + 1> kind_words{
    "start",      "fact",        "policy",    "parameter", "server",     "instructions",
    "definition", "admit",       "untrusted", "approval",  "intent",     "stream",
    "outcome",    "denial",      "refusal",   "revision",  "connection", "connection_failed",
    "transcript", "server_exit", "end"};

enum class Decision : std::uint8_t { deny, allow, wait, error };
inline constexpr std::array<std::string_view, 4> decision_words{"deny", "allow", "wait", "error"};

struct Row {
    Kind kind;
    std::string_view fact;
    std::optional<std::int64_t> call;
    std::string_view sink;
    std::optional<Decision> decision;
    std::string_view reason, rule, labels;
    std::optional<std::int64_t> bytes;
    std::string_view digest;
    std::optional<std::int64_t> latency_us, tokens_in, tokens_out;
    std::string_view detail;
};

// In the order in which they are hashed. The table has one more, `hash`.
inline constexpr std::array<std::string_view, 15> columns{
    "seq",    "time_us", "kind",   "call",       "sink",      "decision",   "reason", "rule",
    "labels", "bytes",   "digest", "latency_us", "tokens_in", "tokens_out", "detail",
};
using Cells = std::array<json::Value, columns.size()>;

// The cells that are not null, as one JSON object.
inline std::string to_line(const Cells& cells) {
    std::string line;
    line.reserve(320);
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (cells.at(i).is_null()) continue;
        line.append(line.empty() ? "{\"" : ",\"").append(columns.at(i)).append("\":");
        json::dump_to(line, cells.at(i));
    }
    return line += '}';
}

inline const std::string genesis(64, '0');

inline std::string chain(std::string_view previous_hash, std::string_view line) {
    return Sha256().add(previous_hash).add(line).hex();
}

// The detail of the ending's row.
inline std::string describe_counts(std::uint64_t allowed, std::uint64_t denied, std::uint64_t failed) {
    return json::dump(json::Object{{"allowed", allowed}, {"denied", denied}, {"failed", failed}});
}

}  // namespace cordon::audit
