// The rows of a stored audit.
#pragma once

#include <functional>

#include "gatewayd/guard/audit/row.hpp"
#include "gatewayd/reader/stored.hpp"

namespace cordon::reader {

enum class Column : std::uint8_t {
    seq,
    time_us,
    kind,
    call,
    sink,
    decision,
    reason,
    rule,
    labels,
    bytes,
    digest,
    latency_us,
    tokens_in,
    tokens_out,
    detail
};

struct StoredRow {
    audit::Cells cells;
    std::string hash;

    [[nodiscard]] const json::Value& at(Column column) const { return cells.at(std::to_underlying(column)); }
    [[nodiscard]] std::string_view text(Column column) const { return at(column).string(); }
    [[nodiscard]] std::int64_t number(Column column) const { return at(column).integer().value_or(0); }
    [[nodiscard]] std::string_view kind() const { return text(Column::kind); }

    // The columns that are not null, and the hash.
    [[nodiscard]] json::Object members() const;
    // "2026-03-01 12:00:00.250", in UTC.
    [[nodiscard]] std::string time() const;
    // It says how the run was set up, and not what the run did.
    [[nodiscard]] bool is_setup() const;
};

// Streams the rows in order. False if the database cannot be read to its end.
[[nodiscard]] bool each_row(const Stored& run, const std::function<void(const StoredRow&)>& visit);

// Why rows may be out of reach though nobody has changed them. Empty if there is no such cause.
[[nodiscard]] std::string obstacle(const Stored& run);
// It is a run's report, and says that the run never got as far as its admission.
[[nodiscard]] bool admitted_nothing(const json::Value& report);
// The run may not have had its first row when its files were opened, so finding none shows no damage.
[[nodiscard]] bool may_have_no_row(const Stored& run, bool live);
// The database was not closed, and its write-ahead log is not with it.
[[nodiscard]] bool lacks_wal(const Stored& run);
inline constexpr std::string_view lacking_wal =
    "audit.db-wal is missing, and holds the last rows of a run that was killed; copy the whole folder";

}  // namespace cordon::reader
