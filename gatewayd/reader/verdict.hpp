// Whether a stored run is whole.
#pragma once

#include <map>

#include "gatewayd/reader/rows.hpp"
#include "gatewayd/reader/verbs.hpp"

namespace cordon::reader {

enum class Status : std::uint8_t { tampered, unreadable, not_signed, running, interrupted, intact };
inline constexpr std::array<std::string_view, 6> status_words{"tampered", "cannot read", "unsigned",
                                                              "running",  "interrupted", "intact"};

struct Finding {
    Status status = Status::tampered;
    std::string why;

    [[nodiscard]] std::string_view word() const { return status_words.at(std::to_underlying(status)); }
};

// One sink's calls, by their rows.
struct SinkUse {
    std::int64_t dispatched = 0;  // It has an intent.
    std::int64_t settled = 0;     // It has an outcome.
    std::int64_t completed = 0;   // That outcome is "allow".
    std::int64_t denied = 0;      // It was never dispatched.
};

struct Verdict {
    Finding finding;
    // These cover the rows that are chained.
    std::int64_t rows = 0;
    std::string head;
    std::map<std::string, SinkUse, std::less<>> sinks;

    [[nodiscard]] int exit_code(const Query& query) const;
};

// `visit` gets each row that is chained.
[[nodiscard]] Verdict judge(const Stored& run, const Query& query,
                            const std::function<void(const StoredRow&)>& visit);

// Why the run's rows may be forged or incomplete. Empty if `verify` would pass it.
[[nodiscard]] std::string warning_about(const Stored& run, bool live);

}  // namespace cordon::reader
