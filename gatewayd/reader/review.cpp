#include "gatewayd/reader/review.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <ctime>
#include <functional>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/guard/audit/row.hpp"
#include "gatewayd/guard/audit/sqlite.hpp"

namespace cordon::audit {
namespace {

enum Column : int { seq, time_us, kind, call, sink, decision, reason, rule };
constexpr int hash = columns.size(), detail = hash - 1;

json::Value read_cell(sqlite3_stmt* row, int column) {
    switch (sqlite3_column_type(row, column)) {
        case SQLITE_NULL: return {};
        case SQLITE_INTEGER: return sqlite3_column_int64(row, column);
        case SQLITE_TEXT: {
            const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, column));
            return std::string_view(text, sqlite3_column_bytes(row, column));
        }
        default: return false;  // No row is written with another type, so this fails its hash.
    }
}

// Streams the rows in order. False if the database cannot be read to its end.
bool each_row(const std::string& folder, const std::function<void(const Cells&, std::string_view)>& visit) {
    const Database database = open_database((folder + "/audit.db").c_str(), SQLITE_OPEN_READONLY);
    if (!database) return false;
    // Whoever could tamper with the rows could also plant a view or a trigger.
    sqlite3_db_config(database.get(), SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(database.get(), SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_busy_timeout(database.get(), 2000);
    const Statement version = prepare(database, "PRAGMA user_version");
    if (!version || sqlite3_step(version.get()) != SQLITE_ROW) return false;
    if (const int found = sqlite3_column_int(version.get(), 0); found > format_version) {
        reject("audit.db has format {}, newer than this Cordon knows; upgrade Cordon", found);
    }
    const std::string sql = fmt::format("SELECT {},hash FROM audit ORDER BY seq", fmt::join(columns, ","));
    const Statement rows = prepare(database, sql.c_str());
    if (!rows) return false;
    int status = 0;
    while ((status = sqlite3_step(rows.get())) == SQLITE_ROW) {
        Cells cells;
        for (int i = 0; i < hash; ++i) cells.at(i) = read_cell(rows.get(), i);
        visit(cells, read_cell(rows.get(), hash).string());
    }
    return status == SQLITE_DONE;
}

std::string table_line(const Cells& cells) {
    const std::int64_t micros = cells[time_us].integer().value_or(0);
    const std::time_t seconds = micros / 1'000'000;
    std::tm utc{};
    std::array<char, 32> time{};
    const bool dated =
        gmtime_r(&seconds, &utc) != nullptr && std::strftime(time.data(), time.size(), "%F %T", &utc) > 0;
    std::string notes(cells[reason].string());
    for (int i = rule; i <= detail; ++i) {
        const json::Value& cell = cells.at(i);
        if (cell.is_null() || columns.at(i) == "digest") continue;
        notes +=
            fmt::format("{}{}={}{}", notes.empty() ? "" : " ", columns.at(i), cell.string(), cell.digits());
    }
    return fmt::format("{:>4}  {}.{:03}  {:<10} {:>4}  {:<16} {:<8} {}", cells[seq].digits(),
                       dated ? time.data() : "?", micros / 1000 % 1000, cells[kind].string(),
                       cells[call].digits(), cells[sink].string(), cells[decision].string(), notes);
}

struct Verdict {
    std::string_view status;
    std::string why;
    std::int64_t rows = 0;
    std::string head = genesis;
};

Verdict judge(const Review& review) {
    const auto text = read_file(AT_FDCWD, review.folder + "/report.json", 1 << 20);
    const json::Value report = json::parse(without_bom(text.value_or(""))).value_or(json::Value());
    const std::string anchor(review.head.empty() ? report["audit_head"].string() : review.head);
    const char* source = review.head.empty() ? "the report's head" : "--head";

    Verdict found;
    std::int64_t anchored_rows = anchor == genesis ? 0 : -1;
    std::string ending;
    const bool readable = each_row(review.folder, [&](const Cells& cells, std::string_view stored) {
        if (!found.why.empty()) return;
        if (cells[seq].integer() != found.rows) {
            found.why = fmt::format("row {} is missing or out of place", found.rows);
        } else if (stored != chain(found.head, to_line(cells))) {
            found.why = fmt::format("row {} was changed or moved", found.rows);
        } else if (!ending.empty()) {
            found.why = fmt::format("row {} follows the ending", found.rows);
        } else if (found.rows == 0 && review.head.empty() && report.is_object() &&
                   cells[detail].string() != report["run"].string()) {
            found.why = "it belongs to another run than the report";
        } else {
            found.head = stored;
            ++found.rows;
            if (stored == anchor) anchored_rows = found.rows;
            if (cells[kind].string() == "end") ending = cells[reason].string();
        }
    });
    const auto as = [&found](std::string_view status, std::string why) {
        return Verdict{status, std::move(why), found.rows, found.head};
    };

    if (!found.why.empty()) return as("tampered", found.why);
    const bool unfinished = review.head.empty() && report["ending"].string() == "running";
    // A run that died before its first row has nothing to read.
    const bool unborn =
        anchor.empty() && text && (text->empty() || (report.is_object() && !report["built"].is_true()));
    if (unborn && found.rows == 0) {
        return as(review.live ? "running" : "interrupted",
                  text->empty() ? "the report is empty and there is no row, so nothing shows what the run did"
                                : "there is no row, and by its report the run admitted nothing");
    }
    if (!readable && !(found.rows == 0 && anchor == genesis)) {
        return as("tampered", "audit.db is missing or damaged");
    }
    if (anchor.empty()) {
        if (!unfinished && report["ending"].string() != "inspector_lost") {
            return as("tampered", "report.json is missing or has no head; pass --head");
        }
        if (review.live) return as("running", "the rows so far are chained");
        return as("interrupted", "the rows are chained, but the inspector died before it recorded a head");
    }
    if (anchored_rows < 0)
        return as("tampered", fmt::format("no row has {}: the chain was cut or rewritten", source));
    // gatewayd can be killed between committing a row and publishing its hash.
    const std::int64_t unpublished = report["audit_closed"].is_true() ? 0 : 1;
    if (found.rows - anchored_rows > unpublished)
        return as("tampered", fmt::format("rows follow {}", source));
    if (found.rows != anchored_rows) {
        return as("interrupted",
                  fmt::format("row {} follows {}, and nothing vouches for it", anchored_rows, source));
    }
    if (ending.empty())
        return as("interrupted", "the rows are chained and anchored, but the ending has no row");
    return as("intact", fmt::format("the chain matches {} and ends with \"{}\"", source, ending));
}

}  // namespace

int show(const Review& review) {
    if (!review.json) {
        fmt::print("{:>4}  {:<23}  {:<10} {:>4}  {:<16} {:<8} NOTES\n", "SEQ", "TIME (UTC)", "KIND", "CALL",
                   "SINK", "DECISION");
    }
    const bool whole = each_row(review.folder, [&review](const Cells& cells, std::string_view stored) {
        std::string line = review.json ? to_line(cells) : table_line(cells);
        if (review.json) line.insert(line.size() - 1, ",\"hash\":" + json::dump(stored));
        fmt::print("{}\n", printable(line));
    });
    if (whole) return 0;
    fmt::print(stderr, "cordon: audit.db is missing or damaged; see `cordon audit verify`\n");
    return 1;
}

int verify(const Review& review) {
    const Verdict verdict = judge(review);
    const std::string line = review.json ? json::dump(json::Object{{"status", verdict.status},
                                                                   {"detail", verdict.why},
                                                                   {"rows", verdict.rows},
                                                                   {"head", verdict.head}})
                                         : fmt::format("{}: {} ({} good rows, head {})", verdict.status,
                                                       verdict.why, verdict.rows, verdict.head);
    fmt::print("{}\n", printable(line));
    return verdict.status == "tampered" ? 1 : 0;
}

}  // namespace cordon::audit
