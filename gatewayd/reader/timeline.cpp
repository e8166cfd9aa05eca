#include "gatewayd/reader/timeline.hpp"

#include <algorithm>

#include "common/protocol/ending.hpp"
#include "gatewayd/guard/reason.hpp"

namespace cordon::reader {
namespace {

constexpr std::int64_t plain_events = 500;  // Until here, every event has its line.
constexpr std::int64_t rare_events = 2500;  // Until here, approvals and each event unlike any before.
constexpr std::int64_t shortest_stretch = 2000;

using Event = Timeline::Event;

std::string explain_reason(const StoredRow& row) {
    const std::string_view word = row.text(Column::reason);
    if (word == "sink_ceiling" && row.text(Column::detail) == "transcript")
        return fmt::format(
            "The transcript's ceiling does not admit this call or its response ({}). The run held {}.", word,
            row.text(Column::labels));
    const auto* known = std::ranges::find(gatewayd::reasons, word, &gatewayd::ReasonInfo::word);
    std::string sentence = known != gatewayd::reasons.end() ? fmt::format("{} ({})", known->meaning, word)
                                                            : fmt::format("({})", word);
    if (!row.text(Column::rule).empty()) sentence += fmt::format(" The rule is {}.", row.text(Column::rule));
    if (word == "sink_ceiling" || word == "response_ceiling")
        sentence += fmt::format(" The run held {}.", row.text(Column::labels));
    return sentence;
}

Event describe_approval(const StoredRow& row) {
    const std::string_view decision = row.text(Column::decision);
    if (decision == "wait") return {"wait", "Waiting", "", "The call waits for a person's approval."};
    if (decision == "allow") return {"wait", "Approved", "", "A person approved this one request."};
    return {"wait", "Not approved", "", "The request was not approved."};
}

Event describe_ending(const StoredRow& row) {
    const std::string_view word = row.text(Column::reason);
    const auto* known = std::ranges::find(endings, word, &EndingInfo::word);
    const std::string_view advice = known != endings.end() ? known->advice : "";
    const std::string_view cause = advice.substr(0, advice.find(';'));
    return {"mark", "Ended", "",
            fmt::format("The run ended as {}{}{}.", word, cause.empty() ? "" : ": ", cause)};
}

Event describe(const StoredRow& row) {
    const std::string_view kind = row.kind();
    const std::string_view decision = row.text(Column::decision);
    if (kind == "intent" && row.text(Column::reason) == "above_ceiling")
        return {"mark", "Released", "", "A person let this one request past the sink's ceiling."};
    if (kind == "intent") return {"", "Sent", "", "The call passed every check."};
    if (kind == "stream") return {"", "Streaming", "", "The response began."};
    if (kind == "outcome" && decision == "allow") return {"good", "Done", "", "The call ended well."};
    if (kind == "outcome" && decision == "deny") return {"bad", "Withheld", "", explain_reason(row)};
    if (kind == "outcome") return {"wait", "Failed", "", explain_reason(row)};
    if (kind == "denial") return {"bad", "Denied", "", explain_reason(row)};
    if (kind == "refusal")
        return {"bad", "Refused", "", "The agent sent a request that is not a call. " + explain_reason(row)};
    if (kind == "approval") return describe_approval(row);
    if (kind == "untrusted")
        return {"mark", "Untrusted", "", "From here on, the agent may have read a stranger's instructions."};
    if (kind == "admit") return {"mark", "Admitted", "", "The agent was given its input."};
    if (kind == "revision" && decision == "allow")
        return {"mark", "Revised", "", "The operator changed which sinks are open."};
    if (kind == "revision")
        return {"mark", "Closed", "", "The operator's change was refused, so every call is denied."};
    if (kind == "server") return {"", "Server", "", "The server greeted."};
    if (kind == "connection" && decision == "allow")
        return {"", "Connection", "", "The server connected to a destination that it is granted."};
    if (kind == "connection")
        return {"bad", "Connection", "",
                fmt::format("The server was refused a connection ({}).", row.text(Column::reason))};
    if (kind == "connection_failed")
        return {"wait", "Connection", "",
                fmt::format("It could not be made ({}).", row.text(Column::reason))};
    if (kind == "instructions" && decision == "allow")
        return {"", "Instructions", "", "The agent was shown the server's instructions."};
    if (kind == "instructions")
        return {"bad", "Instructions", "", "The server's instructions were withheld."};
    if (kind == "definition" && decision == "deny")
        return {"bad", "Tool closed", "",
                fmt::format("Its definition is not the approved one ({}).", row.text(Column::reason))};
    if (kind == "definition") return {"", "Tool open", "", "The server lists it."};
    if (kind == "server_exit") return {"mark", "Server ended", "", "The server's process ended."};
    if (kind == "end") return describe_ending(row);
    return {decision == "deny" ? "bad" : "", std::string(kind), "",
            fmt::format("{} {}", decision, row.text(Column::reason))};
}

// What differs from one event to the next of the same sort.
std::string particulars(const StoredRow& row) {
    std::string notes;
    const auto note = [&notes](const std::string& text) { notes += (notes.empty() ? "" : ", ") + text; };
    if (row.kind() == "end") return notes;
    if (row.at(Column::bytes).is_number()) note(fmt::format("{} bytes", row.number(Column::bytes)));
    if (row.at(Column::latency_us).is_number())
        note(fmt::format("{:.1f} ms", static_cast<double>(row.number(Column::latency_us)) / 1000));
    if (row.at(Column::tokens_in).is_number())
        note(fmt::format("{} tokens in and {} out", row.number(Column::tokens_in),
                         row.number(Column::tokens_out)));
    if (!row.text(Column::detail).empty()) note(std::string(row.text(Column::detail)));
    return notes;
}

Markup table_row(std::string_view time, std::string_view call, const Event& event, std::string_view notes) {
    constexpr std::size_t date_length = 11;
    return markup(
        "<tr><td title=\"{}\">{}<td>{}<td><b class=\"{}\">{}</b><td>{}<td>{} <span class=quiet>{}</span>\n",
        time, time.substr(date_length), call, event.style, event.title, event.sink, event.sentence, notes);
}

}  // namespace

void Timeline::add(const StoredRow& row) {
    if (row.is_setup() || row.kind() == "transcript") return;
    if (row.kind() == "definition" && row.text(Column::decision) != "deny" && held_.empty()) return;
    note_labels(row);
    Event event = describe(row);
    event.sink = row.text(Column::sink);
    const bool rare = written_ < rare_events && (seen_.insert(event).second || row.kind() == "approval" ||
                                                 row.text(Column::reason) == "above_ceiling");
    if (written_ < plain_events || rare || row.kind() == "end" || row.kind() == "untrusted")
        return write(row, event);

    abridged_ = true;
    const std::int64_t seq = row.number(Column::seq);
    if (repeats_.empty()) repeats_from_ = seq;
    repeats_to_ = seq;
    Repeats& repeats = repeats_[event];
    if (repeats.count++ == 0) repeats.first_time = row.time();
    // Stretches grow with the run, and with the page.
    if (seq - repeats_from_ >= std::max({shortest_stretch, seq / 10, written_ * 4})) write_repeats();
}

Markup Timeline::finish() {
    write_repeats();
    return std::move(lines_);
}

void Timeline::note_labels(const StoredRow& row) {
    for (const std::string& label : split_labels(row.text(Column::labels))) {
        if (!held_.insert(label).second) continue;
        write_repeats();
        const Event rise{"mark", "Label", std::string(row.text(Column::sink)),
                         fmt::format("The run now holds {} data.", label)};
        lines_ += table_row(row.time(), row.at(Column::call).digits(), rise, "");
    }
}

void Timeline::write(const StoredRow& row, const Event& event) {
    write_repeats();
    lines_ += table_row(row.time(), row.at(Column::call).digits(), event, particulars(row));
    ++written_;
}

void Timeline::write_repeats() {
    for (const auto& [event, repeats] : std::exchange(repeats_, {})) {
        const std::string notes =
            fmt::format("{} {} in rows {} to {}", repeats.count, repeats.count == 1 ? "time" : "times",
                        repeats_from_, repeats_to_);
        lines_ += table_row(repeats.first_time, "", event, notes);
        ++written_;
    }
}

}  // namespace cordon::reader
