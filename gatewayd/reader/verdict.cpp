// cordon audit verify
#include "gatewayd/reader/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/protocol/ending.hpp"
#include "gatewayd/reader/output.hpp"
#include "gatewayd/reader/receipt.hpp"
#include "gatewayd/reader/transcript.hpp"

namespace cordon::reader {
namespace {

// The counts of a run whose ending's row has none, as its calls' rows give them.
struct CallCounts {
    std::int64_t allowed = 0, denied = 0;
    std::int64_t last_call = 0, ended_calls = 0;

    void add(const StoredRow& row) {
        last_call = std::max(last_call, row.number(Column::call));
        if (row.kind() == "refusal") ++denied;
        if (row.kind() != "outcome" && row.kind() != "denial") return;
        ++ended_calls;
        const std::string_view reason = row.text(Column::reason);
        if (row.text(Column::sink) == "stderr" || reason == "cancelled" || reason == "interrupted") return;
        if (row.text(Column::decision) == "allow") {
            ++allowed;
        } else {
            ++denied;
        }
    }

    // A call whose row could not be written was denied.
    [[nodiscard]] bool fit(const json::Value& report) const {
        const std::int64_t reported = report["denied"].integer().value_or(-1);
        return report["allowed"].integer() == allowed && reported >= denied &&
               reported - denied <= last_call - ended_calls;
    }
};

class Judge {
public:
    Judge(const Stored& run, const Query& query)
        : run_(run),
          query_(query),
          report_(run.report.json()),
          anchor_(query.head.empty() ? report_["audit_head"].string() : query.head),
          source_(query.head.empty() ? "the report's head" : "--head"),
          transcript_(run.transcript) {
        verdict_.head = audit::genesis;
        if (anchor_ == audit::genesis) anchored_rows_ = 0;
    }

    Verdict decide(const std::function<void(const StoredRow&)>& visit) {
        readable_ = each_row(run_, [&](const StoredRow& row) {
            if (fault_.empty()) fault_ = fault_in(row);
            if (!fault_.empty()) return;
            take(row);
            visit(row);
        });
        verdict_.finding = weigh();
        return verdict_;
    }

private:
    [[nodiscard]] std::string fault_in(const StoredRow& row) const {
        const std::int64_t seq = verdict_.rows;
        if (row.at(Column::seq).integer() != seq)
            return fmt::format("row {} is missing or out of place", seq);
        if (row.hash != audit::chain(verdict_.head, audit::to_line(row.cells)))
            return fmt::format("row {} was changed or moved", seq);
        if (end_) return fmt::format("row {} follows the ending", seq);
        if (seq == 0 && query_.head.empty() && report_.is_object() &&
            row.text(Column::detail) != report_["run"].string())
            return "it belongs to another run than the report";
        return {};
    }

    void take(const StoredRow& row) {
        verdict_.head = row.hash;
        ++verdict_.rows;
        if (row.hash == anchor_) anchored_rows_ = verdict_.rows;
        if (row.kind() == "end") end_ = row;
        if (row.kind() == "untrusted") untrusted_ = true;
        if (row.kind() == "config") config_ = json::parse(row.text(Column::detail)).value_or(json::Value());
        if (row.kind() == "transcript") {
            has_transcript_ = true;
            transcript_matches_ = transcript_matches_ && transcript_.matches(row);
        }
        counts_.add(row);
        if (row.text(Column::sink).empty()) return;
        const auto use = [&]() -> SinkUse& { return verdict_.sinks[std::string(row.text(Column::sink))]; };
        if (row.kind() == "intent") ++use().dispatched;
        if (row.kind() == "denial") ++use().denied;
        if (row.kind() == "outcome") ++use().settled;
        if (row.kind() == "outcome" && row.text(Column::decision) == "allow") ++use().completed;
    }

    [[nodiscard]] Finding weigh() const {
        if (const std::string why = obstacle(run_); !why.empty()) return {Status::unreadable, why};
        if (run_.report.unreadable() && query_.head.empty())
            return {Status::unreadable, run_.report.why_unreadable()};
        if (verdict_.rows == 0 && query_.head.empty() && run_.report.has_grown())
            return {Status::running, "the run was still starting when its files were opened"};
        Finding found = weigh_chain();
        if (found.status == Status::tampered || found.status == Status::unreadable) return found;
        if (const std::string why = fault_in_report(); !why.empty()) return {Status::tampered, why};
        if (const auto other = weigh_transcript()) return *other;
        return weigh_receipt(std::move(found));
    }

    [[nodiscard]] Finding weigh_chain() const {
        if (!fault_.empty()) return {Status::tampered, fault_};
        const Status unfinished = query_.live ? Status::running : Status::interrupted;
        // A run that died before its first row has nothing to read. It writes its report before audit.db is
        // made.
        if (anchor_.empty() && verdict_.rows == 0 && run_.report.fd) {
            if (run_.report.size() == 0 && run_.database.missing())
                return {unfinished,
                        "the report is empty and there is no row, so nothing shows what the run did"};
            if (admitted_nothing(report_))
                return {unfinished, "there is no row, and by its report the run admitted nothing"};
        }
        if (!anchored_rows_ && !end_ && !query_.live && lacks_wal(run_))
            return {Status::unreadable, std::string(lacking_wal)};
        if (!readable_ && !(verdict_.rows == 0 && anchor_ == audit::genesis))
            return {Status::tampered, "audit.db is missing or damaged"};
        if (anchor_.empty()) {
            const std::string_view ending = report_["ending"].string();
            if (ending != info(Ending::running).word && ending != info(Ending::inspector_lost).word)
                return {Status::tampered, "report.json is missing or has no head; pass --head"};
            if (query_.live) return {Status::running, "the rows so far are chained"};
            return {Status::interrupted,
                    "the rows are chained, but the inspector died before it recorded a head"};
        }
        return weigh_anchor();
    }

    [[nodiscard]] Finding weigh_anchor() const {
        if (!anchored_rows_)
            return {Status::tampered, fmt::format("no row has {}: the chain was cut or rewritten", source_)};
        // The guard can be killed between committing rows and publishing their hash. Only the rows that say
        // what ran are committed several at once.
        const std::int64_t unpublished = verdict_.rows - *anchored_rows_;
        const bool possible =
            !report_["audit_closed"].is_true() && (unpublished == 1 || counts_.last_call == 0);
        if (unpublished > 0 && !possible) return {Status::tampered, fmt::format("rows follow {}", source_)};
        if (unpublished > 0)
            return {Status::interrupted,
                    fmt::format("row {} follows {}, and nothing vouches for it", *anchored_rows_, source_)};
        if (!end_)
            return {Status::interrupted, "the rows are chained and anchored, but the ending has no row"};
        if (query_.head.empty() && !report_["audit_closed"].is_true())
            return {Status::interrupted,
                    "the ending has its row, but the guard died before the inspector learned of it"};
        return {Status::intact, fmt::format("the chain matches {} and ends with \"{}\"", source_,
                                            end_->text(Column::reason))};
    }

    // Only a report that has its head was finished, and so claims anything.
    [[nodiscard]] std::string fault_in_report() const {
        if (!report_["audit_head"].is_string()) return {};
        if (!origins_agree()) return "the report's host, account, tags or baseline are not the audit's";
        const std::string_view ending = report_["ending"].string();
        const auto* known = std::ranges::find(endings, ending, &EndingInfo::word);
        if (known != endings.end() && report_["exit_code"].integer() != known->exit_code)
            return "the report's exit code is not that of its ending";
        const bool replaces = ending == info(Ending::cleanup_failed).word ||
                              ending == info(Ending::report_failed).word ||
                              ending == info(Ending::output_failed).word;
        if (!report_["first_cause"].is_null() && !replaces)
            return "the report has a first cause, and its ending replaces none";
        if (query_.head.empty() && report_["audit_rows"].integer() != anchored_rows_)
            return "the report's number of rows is not the audit's";
        if (!end_)
            return report_["audit_closed"].is_true()
                       ? "the report says that the ending has a row, and it has none"
                       : "";
        // A guard that was killed as it wrote that row has an ending that the inspector never learned.
        if (query_.head.empty() && !report_["audit_closed"].is_true()) return {};
        const json::Value counts = json::parse(end_->text(Column::detail)).value_or(json::Value());
        if (!endings_agree(counts.is_object()))
            return fmt::format("the report ends with \"{}\", and the audit with \"{}\"", ending,
                               end_->text(Column::reason));
        const auto is_reported = [this](const json::Member& count) {
            return report_[count.key].digits() == count.value.digits();
        };
        const bool counted =
            counts.is_object() ? std::ranges::all_of(counts.object(), is_reported) : counts_.fit(report_);
        if (!counted) return "the report's counts of calls are not the audit's";
        return labels_agree() ? "" : "the report's labels or trust are not the audit's";
    }

    [[nodiscard]] bool origins_agree() const {
        constexpr std::array keys{"host", "account", "tags", "baseline_sha256", "baseline_policy_sha256"};
        return !config_.is_object() || std::ranges::all_of(keys, [this](const char* key) {
            return json::dump(report_[key]) == json::dump(config_[key]);
        });
    }

    [[nodiscard]] bool labels_agree() const {
        // Only a run with no `config` row can have a report without them.
        if (!config_.is_object() && report_["labels"].is_null() && report_["untrusted"].is_null())
            return true;
        if (!report_["labels"].is_array() || !report_["untrusted"].is_bool()) return false;
        std::string labels;
        for (const json::Value& label : report_["labels"].array())
            labels.append(labels.empty() ? "" : ",").append(label.string());
        if (labels != end_->text(Column::labels)) return false;
        return !untrusted_ || report_["untrusted"].is_true();
    }

    // Before the ending's row had counts, the guard and the inspector could name one failure differently.
    [[nodiscard]] bool endings_agree(bool exactly) const {
        const std::string_view success = info(Ending::completed).word;
        const std::string_view recorded = end_->text(Column::reason);
        std::string_view reported = report_["ending"].string();
        // A later failure replaces the ending, and keeps it here.
        if (report_["first_cause"].is_string()) reported = report_["first_cause"].string();
        if (reported == info(Ending::audit_failed).word)
            return true;  // The loss can come as the row is written.
        return exactly ? reported == recorded : (reported == success) == (recorded == success);
    }

    [[nodiscard]] std::optional<Finding> weigh_transcript() const {
        if (!has_transcript_) return std::nullopt;
        if (!run_.transcript.fd) return Finding{Status::unreadable, run_.transcript.why_unreadable()};
        if (!transcript_matches_ || (end_ && transcript_.has_more()))
            return Finding{Status::tampered, "the transcript is not the one that the rows describe"};
        return std::nullopt;
    }

    [[nodiscard]] Finding weigh_receipt(Finding found) const {
        if (run_.receipt.unreadable()) return {Status::unreadable, run_.receipt.why_unreadable()};
        if (query_.live)
            return query_.key.empty() ? found : Finding{Status::running, "the run has no receipt yet"};
        // It is empty until the inspector signs.
        if (run_.receipt.size() == 0) {
            if (found.status != Status::intact) return found;
            if (query_.strict && config_["signed"].is_true())
                return {Status::not_signed,
                        "the audit says that the run was signed, and receipt.json is missing or empty"};
            if (query_.key.empty()) return found;
            return {Status::not_signed,
                    "there is no receipt.json: the run had no audit.sign_key, or the receipt was removed"};
        }
        if (const std::string why = fault_in_receipt(run_.receipt.json(), report_, query_.key); !why.empty())
            return {Status::tampered, why};
        if (report_["audit_head"].string() != anchor_)
            return {Status::tampered, "the receipt is for another head"};
        found.why += query_.key.empty() ? "; pass --key to check who signed its receipt"
                                        : "; the key signed its receipt";
        return found;
    }

    const Stored& run_;
    const Query& query_;
    const json::Value report_;
    const std::string anchor_;
    const char* source_;  // Of the anchor.
    Verdict verdict_;
    bool readable_ = false;
    std::string fault_;  // Of the first row that is not chained.
    std::optional<std::int64_t> anchored_rows_;
    std::optional<StoredRow> end_;
    CallCounts counts_;
    json::Value config_;  // The detail of the `config` row.
    bool untrusted_ = false;
    TranscriptCheck transcript_;
    bool has_transcript_ = false;
    bool transcript_matches_ = true;
};

}  // namespace

int Verdict::exit_code(const Query& query) const {
    if (finding.status == Status::intact) return 0;
    const bool unfinished = finding.status == Status::running || finding.status == Status::interrupted;
    return unfinished && !query.strict && query.key.empty() ? 0 : 1;
}

Verdict judge(const Stored& run, const Query& query, const std::function<void(const StoredRow&)>& visit) {
    return Judge(run, query).decide(visit);
}

std::string warning_about(const Stored& run, bool live) {
    Query query;
    query.live = live;
    const Finding found = judge(run, query, [](const StoredRow&) {}).finding;
    if (found.status != Status::tampered && found.status != Status::unreadable) return {};
    return fmt::format("{}: {}; do not rely on its rows", found.word(), found.why);
}

int verify(const Stored& run, const Query& query) {
    std::string id;
    const Verdict verdict = judge(run, query, [&id](const StoredRow& row) {
        if (row.kind() == "start") id = row.text(Column::detail);
    });
    json::Object sinks;
    for (const auto& [name, use] : verdict.sinks) {
        sinks.push_back({name, json::Object{{"dispatched", use.dispatched},
                                            {"settled", use.settled},
                                            {"completed", use.completed},
                                            {"denied", use.denied}}});
    }
    if (query.json) {
        put_line(json::dump(json::Object{{"status", verdict.finding.word()},
                                         {"detail", verdict.finding.why},
                                         {"rows", verdict.rows},
                                         {"head", verdict.head},
                                         {"run", id},
                                         {"sinks", sinks}}));
    } else {
        put_line(fmt::format("{}: {} ({} good rows, head {})", verdict.finding.word(), verdict.finding.why,
                             verdict.rows, verdict.head));
    }
    return verdict.exit_code(query);
}

}  // namespace cordon::reader
