// The stored rows that `cordon try --from` and `cordon suggest` read, in any order and with any cells.
#include <algorithm>

#include "common/files/tree.hpp"
#include "common/http/rule.hpp"
#include "gatewayd/replay/comparison.hpp"
#include "gatewayd/replay/usage.hpp"
#include "tests/fuzz/peer.hpp"

namespace cordon::fuzz {
namespace {

// The cells that hold one of a few words. A byte chooses each, so that most rows mean something.
const std::vector<std::pair<std::string, std::vector<json::Value>>> worded_cells{
    {"kind",
     {"intent", "outcome", "denial", "approval", "stream", "start", "admit", "config", "labels", "sink",
      "untrusted"}},
    {"call", {1, 2, 3, -1, nullptr}},
    {"sink",
     {"lookup", "vault", "post", "asked", "api", "result", "stderr", "workspace", "resume", "gone", nullptr}},
    {"decision", {"allow", "deny", "wait", "error"}},
    {"reason", {nullptr, "sink_ceiling", "policy", "http_rule", "approval_denied", "response_ceiling"}},
    {"labels", {"confidential", "public", "confidential,mnpi", nullptr}},
    {"bytes", {2, 5000, -1, "many"}}};

json::Value next_stored_row(Choices& choices) {
    json::Value row = json::Object{};
    for (const auto& [name, words] : worded_cells) row.set(name, words[choices.byte() % words.size()]);
    for (const char* name : {"detail", "request_head", "request"}) {
        if (const std::string_view text = choices.part(); !text.empty()) row.set(name, json::mended(text));
    }
    return row;
}

// For seeds. A cell that `words` does not name gets its first word.
std::string as_stored_row(const json::Value& words, std::string_view detail = "", std::string_view head = "",
                          std::string_view request = "") {
    std::string bytes;
    for (const auto& [name, known] : worded_cells) {
        const auto dumped = [](const json::Value& word) { return json::dump(word); };
        const auto found = std::ranges::find(known, json::dump(words[name]), dumped);
        bytes += static_cast<char>(words[name].is_null() ? 0 : found - known.begin());
    }
    return bytes + as_part(detail) + as_part(head) + as_part(request);
}

// Labels: 1 public, 2 the input's, 4 what `vault` adds.
Plan replayed_plan() {
    const auto sink = [](const char* alias, LabelSet ceiling, LabelSet label, Approval approval = {}) {
        return SinkPlan{.alias = alias,
                        .name = alias,
                        .ceiling = ceiling,
                        .label = label,
                        .callable = true,
                        .approval = approval};
    };
    return {.limits = {.calls = 16, .frame = 4096},
            .labels = {{"public", 0}, {"confidential", 2}, {"mnpi", 3}},
            .input_label = 2,
            .response_ceiling = 7,
            .servers = {{.name = "s"}},
            .tools = {{sink("lookup", 3, 1)},
                      {sink("vault", 7, 4)},
                      {sink("post", 1, 1)},
                      {sink("asked", 7, 1, Approval::always)}},
            .http = {{sink("api", 7, 1), {.url = "http://a.invalid/v1"}, {"GET /a/*", "POST /b/**"}}},
            .result = SinkPlan{.alias = "result", .name = "result", .ceiling = 3},
            .stderr_sink = SinkPlan{.alias = "stderr", .name = "stderr", .ceiling = 3},
            .approvals = Approvals{7},
            .baseline = {.policy = {{"rules", R"(permit(principal, action, resource);
                forbid(principal, action, resource == Resource::"lookup")
                when { context has arguments && context.arguments has n };)"}}}};
}

// No rows make the guard pass a call to `post`, whose ceiling is below the input. No call is counted twice,
// and none is listed unless its fate differs.
void check_replay(std::string_view input) {
    prepare_process();
    Choices choices{input};
    // Reading the rules takes longer than most inputs do, so the policy is kept.
    static Plan plan = replayed_plan();
    static gatewayd::PartialPolicy policy(plan);
    plan.untrusted_sources.clear();
    plan.resumed_labels = 0;
    plan.account.clear();
    audit::Log& log = shared_log();
    log.on_row = [](const audit::Cells& cells, std::string_view) {
        HOLDS(cells[2].string() != "intent" || cells[4].string() != "post");
    };
    {
        gatewayd::Comparison comparison(plan, policy, log, choices.byte() % 2 == 0);
        while (!choices.rest.empty()) comparison.take(next_stored_row(choices));
        comparison.end_run();
        const json::Value answer = json::parse(json::dump(comparison.as_json())).value();
        const json::Array& differences = answer["differences"].array();
        HOLDS(std::ssize(differences) <= answer["calls"].integer());
        HOLDS(answer["unknown"].integer() <= answer["calls"].integer());
        HOLDS(comparison.differs() == !differences.empty() && comparison.as_text().ends_with('\n'));
        for (const json::Value& each : differences) {
            HOLDS(each["was"].string() != each["now"].string());
            HOLDS(each["sink"].string() != "post" || each["now"].string() == "deny");
        }
    }
    turn_loop();
}

Seeds replay_seeds() {
    using Words = json::Object;
    const std::string begun =
        as_stored_row(Words{{"kind", "start"}}, "0a") +
        as_stored_row(Words{{"kind", "config"}}, R"({"account":"a"})") +
        as_stored_row(Words{{"kind", "labels"}}, R"({"resumed":"public"})") +
        as_stored_row(Words{{"kind", "sink"}}, R"({"alias":"api","allow":["GET /a/*"]})") +
        as_stored_row(Words{{"kind", "admit"}});
    const std::string ended = as_stored_row(Words{{"kind", "outcome"}});
    const Seeds calls{
        as_stored_row(Words{}, "", "", R"({"n":1})") + ended + as_stored_row(Words{{"sink", "post"}}) + ended,
        as_stored_row(Words{{"sink", "api"}}, "allow:GET /a/*", "GET /a/b\naccept: */*") +
            as_stored_row(Words{{"kind", "stream"}}) + ended,
        as_stored_row(Words{{"kind", "approval"}, {"decision", "wait"}}, "always") +
            as_stored_row(Words{{"sink", "asked"}}, "hidden values", "", "{}") + ended,
        as_stored_row(Words{{"kind", "untrusted"}}, "its revealed text") +
            as_stored_row(Words{{"kind", "denial"}, {"sink", "vault"}, {"reason", "sink_ceiling"}}) +
            as_stored_row(Words{{"sink", "result"}}, "", "", "{}") + ended};
    Seeds seeds;
    for (const std::string& rows : calls) {
        for (const char lacks_arguments : {'\0', '\1'})
            seeds.push_back((lacks_arguments + begun).append(rows));
    }
    return seeds;
}

bool rule_allows(std::string_view rule, std::string_view line) {
    const std::string_view method = http::take_until(line, ' ');
    const auto target = http::normalize(line);
    return target && http::AllowRule::parse(rule).value().matches(method, *target);
}

// The input is a rule, a request that was never made, and those that were. The rules that are suggested in
// its place can be written, allow each request that it allowed, and allow nothing that it did not.
void check_suggest(std::string_view input) {
    Choices choices{input};
    const std::string rule(choices.part());
    if (!http::AllowRule::parse(rule)) return;
    const std::string_view unmade = choices.part();
    const std::vector<std::string_view> lines = split_at(choices.part(), '\n');
    Plan plan = replayed_plan();
    plan.http[0].allow = {rule};
    gatewayd::Usage usage(plan);
    for (const std::string_view line : lines)
        usage.take(json::Object{{"kind", "intent"}, {"sink", "api"}, {"request_head", line}});

    const json::Value answer = usage.as_json();
    for (const json::Value& each : answer["suggestions"].array()) {
        if (each["table"].string() != "http.api" || each["kind"].string() == "lower_ceiling") continue;
        const json::Array& narrower = each["narrower"].array();
        const auto still_allows = [&narrower](std::string_view line) {
            return std::ranges::any_of(
                narrower, [line](const json::Value& one) { return rule_allows(one.string(), line); });
        };
        for (const json::Value& one : narrower) HOLDS(http::AllowRule::parse(one.string()).has_value());
        for (const std::string_view line : lines) HOLDS(still_allows(line) == rule_allows(rule, line));
        HOLDS(!still_allows(unmade) || rule_allows(rule, unmade));
    }
    while (!choices.rest.empty()) usage.take(next_stored_row(choices));
    HOLDS(usage.as_text().ends_with("no file was changed\n"));
}

Seeds suggest_seeds() {
    return {as_part("GET /a/**") + as_part("GET /a/d/e") + as_part("GET /a/b/c\nGET /a/b/d\nGET /a/%41") +
                as_stored_row(json::Object{{"sink", "api"}}, "allow:GET /a/**; hidden values"),
            as_part("PUT /*/v*.tgz?k=a*") + as_part("PUT /a/w.tgz?k=a") +
                as_part("PUT /a/v1.tgz?k=ab\nPUT /a/v2.tgz?k=a") + as_stored_row(json::Object{}),
            as_part("GET /@*%2F*/*") + as_part("GET /@a/b") + as_part("GET /@a%2fb/c\nGET /@a%2fb/%2A")};
}

const Target replay_target("replay", check_replay, replay_seeds);
const Target suggest_target("suggest", check_suggest, suggest_seeds);

}  // namespace
}  // namespace cordon::fuzz
