// cordon audit show
#include "gatewayd/reader/show.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gatewayd/reader/output.hpp"
#include "gatewayd/reader/transcript.hpp"
#include "gatewayd/reader/verbs.hpp"
#include "gatewayd/reader/verdict.hpp"

namespace cordon::reader {
namespace {

// A call's parts are held for its next row, up to this much in all.
constexpr std::size_t max_held = 64 << 20;

// Prints rows, each with what the transcript has of its call since the call's previous row.
class Printer {
public:
    Printer(const Stored& run, const Query& query) : run_(run), json_(query.json), check_(run.transcript) {
        if (!query.key.empty()) transcript_.emplace(run.transcript, query.key);
    }

    void print(const StoredRow& row) {
        if (transcript_ && matching_ && row.kind() == "transcript") {
            const std::int64_t end = row.number(Column::bytes);
            matching_ = check_.matches(row);
            if (matching_) read_up_to(end);
            matching_ = matching_ && transcript_->position() == end;
        }
        ended_ = row.kind() == "end";
        if (!json_) put_line(table_line(row));
        print_parts(row.members(), row.number(Column::call));
    }

    // False if the transcript is not the one that the rows describe.
    bool finish() {
        if (!transcript_) return true;
        // A run that was killed can have written records that no row vouches for yet.
        if (matching_ && !ended_) read_up_to(run_.transcript.size());
        print_held();
        return matching_ && !(ended_ && check_.has_more());
    }

private:
    using Parts = std::map<std::string, std::string>;

    void read_up_to(std::int64_t end) {
        while (const auto piece = transcript_->next(end)) {
            held_[piece->call][piece->part] += piece->bytes;
            held_bytes_ += piece->bytes.size();
            if (held_bytes_ > max_held) print_held();
        }
    }

    void print_held() {
        while (!held_.empty()) {
            const std::int64_t call = held_.begin()->first;
            if (!json_) put_line(fmt::format("{:>4}  {:<23}  {:<10} {:>4}", "", "", "continued", call));
            print_parts({{"kind", "continued"}, {"call", call}}, call);
        }
    }

    void print_parts(json::Object line, std::int64_t call) {
        const auto node = held_.extract(call);
        const Parts none;
        for (const auto& [part, bytes] : node ? node.mapped() : none) {
            held_bytes_ -= bytes.size();
            if (json_) {
                line.push_back({part, bytes});
            } else {
                put_line(fmt::format("{:6}{}: {}", "", part, indented(bytes)));
            }
        }
        if (json_) put_line(json::dump(std::move(line)));
    }

    // So that no line of payload can pass for a row.
    static std::string indented(std::string_view text) {
        std::string lines;
        for (const char c : text.substr(0, text.find_last_not_of("\r\n") + 1)) {
            lines += c;
            if (c == '\n') lines += "      | ";
        }
        return lines;
    }

    const Stored& run_;
    bool json_;
    TranscriptCheck check_;
    std::optional<TranscriptReader> transcript_;
    std::map<std::int64_t, Parts> held_;
    std::size_t held_bytes_ = 0;
    bool matching_ = true;
    bool ended_ = false;
};

}  // namespace

std::string table_heading() {
    return fmt::format("{:>4}  {:<23}  {:<10} {:>4}  {:<16} {:<8} NOTES", "SEQ", "TIME (UTC)", "KIND", "CALL",
                       "SINK", "DECISION");
}

std::string table_line(const StoredRow& row) {
    std::string notes(row.text(Column::reason));
    for (std::size_t i = std::to_underlying(Column::rule); i < row.cells.size(); ++i) {
        const json::Value& cell = row.cells.at(i);
        if (cell.is_null() || i == std::to_underlying(Column::digest)) continue;
        notes += fmt::format("{}{}={}{}", notes.empty() ? "" : " ", audit::columns.at(i), cell.string(),
                             cell.digits());
    }
    std::string line = fmt::format("{:>4}  {}  {:<10} {:>4}  {:<16} {:<8} {}", row.at(Column::seq).digits(),
                                   row.time(), row.kind(), row.at(Column::call).digits(),
                                   row.text(Column::sink), row.text(Column::decision), notes);
    std::ranges::replace(line, '\n', ' ');
    return line;
}

std::string explain_unread(const Stored& run) {
    if (const std::string why = obstacle(run); !why.empty()) return "cannot read " + why;
    return "audit.db is missing or damaged; see `cordon audit verify`";
}

int show(const Stored& run, const Query& query) {
    Printer printer(run, query);
    if (!query.json) put_line(table_heading());
    bool ended = false;
    std::int64_t rows = 0;
    const bool whole = obstacle(run).empty() && each_row(run, [&](const StoredRow& row) {
                           ended = row.kind() == "end";
                           ++rows;
                           printer.print(row);
                       });
    const bool matching = printer.finish();
    std::string trouble;
    const bool too_early = rows == 0 && may_have_no_row(run, query.live);
    if (!whole && !too_early) {
        trouble = explain_unread(run);
    } else if (!ended && !too_early && !query.live && lacks_wal(run) &&
               run.report.json()["audit_rows"].integer().value_or(rows + 1) > rows) {
        trouble = lacking_wal;
    } else if (!matching) {
        trouble = "the transcript does not match the rows, and is shown only as far as it does";
    }
    if (!trouble.empty()) {
        complain(trouble);
        return 1;
    }
    const std::string warning = warning_about(run, query.live);
    if (warning.empty()) return 0;
    // Without a key this only lists what is stored, and scripts depend on its exit code.
    complain(query.key.empty() ? "warning: " + warning : warning);
    return query.key.empty() ? 0 : 1;
}

}  // namespace cordon::reader
