#include "gatewayd/screen/overview.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/http/target.hpp"
#include "gatewayd/guard/reason.hpp"

namespace cordon::screen {
namespace {

using terminal::Page;

// What would change a denial. The first row that fits counts, and {0} is the sink's table.
struct Remedy {
    std::string_view reason, in_detail, advice;
};

constexpr auto remedies = std::to_array<Remedy>({
    {"sink_ceiling", "transcript", "transcript.ceiling"},
    {"sink_ceiling", "approver", "approvals.ceiling"},
    {"sink_ceiling", "baseline", "[destinations] in /etc/cordon/baseline.toml, which is root's"},
    {"sink_ceiling", "", "{0}.ceiling"},
    {"policy", "", "a rule in policy.files"},
    {"tool_closed", "", "{0}.definition, which `cordon pin` renews"},
    {"unknown_argument", "", "nothing: the tool's server defines its arguments"},
    {"unknown_model", "", "`allow` in the model's table"},
    {"provider_feature", "", "{0}.features"},
    {"token_budget", "", "limits.tokens"},
    {"http_rule", "", "{0}.allow"},
    {"hidden_value", "", "{0}.takes"},
    {"bit_budget", "", "hidden.bits"},
    {"revoked", "", "`cordon policy`, with a new revision"},
    {"approval_denied", "[approvals]", "an [approvals] table"},
    {"approval_denied", "", "an approval, when the agent asks again"},
    {"approval_timeout", "", "approvals.timeout"},
    {"response_ceiling", "", "labels.response_ceiling"},
    {"unknown_host", "", "an [http.NAME] table for that host"},
    {"unknown_tool", "", "a [tools.NAME] table"},
    {"unknown_path", "", "a [models.NAME] or [http.NAME] table"},
    {"too_large", "", "limits.frame"},
});

std::string remedy_for(const json::Value& denial) {
    const std::string_view table = denial["table"].string();
    for (const Remedy& remedy : remedies) {
        if (remedy.reason != denial["reason"].string() ||
            !denial["detail"].string().contains(remedy.in_detail))
            continue;
        std::string advice = fmt::format(fmt::runtime(remedy.advice), table.empty() ? "SINK" : table);
        const bool can_ask = table.contains('.') && !table.starts_with("models.");
        if (advice == fmt::format("{}.ceiling", table) && can_ask)
            advice += fmt::format(", or {}.above_ceiling = \"ask\"", table);
        return advice;
    }
    return "no key";
}

std::string cause_of(const json::Value& denial) {
    const std::string_view word = denial["reason"].string();
    const auto* known = std::ranges::find(gatewayd::reasons, word, &gatewayd::ReasonInfo::word);
    std::string cause(known != gatewayd::reasons.end() ? known->meaning : "The request was not a call.");
    if (word.ends_with("_ceiling")) cause += fmt::format(" The run held {}.", denial["labels"].string());
    if (!denial["rule"].string().empty() && word == "policy")
        cause += fmt::format(" The rule is {}.", denial["rule"].string());
    if (!denial["detail"].string().empty()) cause += fmt::format(" ({})", denial["detail"].string());
    return cause;
}

void add_heading(std::vector<Entry>& entries, std::string text) {
    entries.push_back({});
    entries.push_back({.text = std::move(text), .heading = true});
}

void add_denials(std::vector<Entry>& entries, const json::Array& denials) {
    add_heading(entries, denials.empty() ? "Nothing was denied" : "Denied, the latest first");
    for (const json::Value& denial : denials) {
        const std::string_view sink = denial["sink"].string();
        entries.push_back({fmt::format("{}: {} {}", sink.empty() ? "no sink" : sink,
                                       denial["reason"].string(), denial["target"].string())});
        entries.push_back({"  " + cause_of(denial)});
        entries.push_back({"  To change it: " + remedy_for(denial)});
    }
}

// Each path follows a letter and a space, and ends in NUL.
void add_changes(std::vector<Entry>& entries, const json::Value& changes, std::string_view run) {
    if (changes.is_null()) return add_heading(entries, "Changed files: not listed yet");
    const std::int64_t count = changes["count"].integer().value_or(0);
    add_heading(entries, fmt::format("Changed files: {}", count));
    std::int64_t listed = 0;
    for (std::string_view rest = changes["paths"].string(); rest.contains('\0'); ++listed)
        entries.push_back({std::string(http::take_until(rest, '\0'))});
    if (listed < count)
        entries.push_back({fmt::format("and {} more: `cordon diff {} --stat`", count - listed, run)});
}

}  // namespace

std::vector<Entry> word_overview(const json::Value& overview) {
    if (overview.find("withheld") != nullptr)
        return {
            {fmt::format("This terminal may not be shown the panel: {}.", overview["withheld"].string())}};
    std::vector<Entry> entries{
        {fmt::format("Run {} holds {}, and is {}.", overview["run"].string(), overview["labels"].string(),
                     overview["untrusted"].is_true() ? "untrusted" : "trusted")}};
    const json::Array& calls = overview["calls"].array();
    add_heading(entries, calls.empty() ? "No call waits" : "Waiting for approval");
    for (const json::Value& call : calls) {
        entries.push_back({.text = fmt::format("call {} to {}: {}", call["call"].digits(),
                                               call["sink"].string(), call["reason"].string()),
                           .opens = Page{Page::Kind::call, call["call"].integer().value_or(0)}});
    }
    add_denials(entries, overview["denials"].array());
    if (!overview["remarks"].array().empty()) add_heading(entries, "Kept from the model's provider");
    for (const json::Value& remark : overview["remarks"].array())
        entries.push_back({std::string(remark.string())});
    if (!overview["texts"].array().empty()) add_heading(entries, "Hidden from the agent, the latest first");
    for (const json::Value& text : overview["texts"].array()) {
        entries.push_back({.text = std::string(text["title"].string()),
                           .opens = Page{Page::Kind::text, text["number"].integer().value_or(0)}});
    }
    if (const json::Value* changes = overview.find("changes"))
        add_changes(entries, *changes, overview["run"].string());
    return entries;
}

}  // namespace cordon::screen
