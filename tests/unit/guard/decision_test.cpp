// The order of a call's checks, with the guard's own code and no other process.
#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>

#include "gatewayd/guard/approvals.hpp"

using namespace cordon;
using namespace cordon::gatewayd;
namespace fs = std::filesystem;

namespace {

constexpr LabelSet public_label = 1, pii = 2;

class Recorder final : public Sink {
public:
    Recorder(const SinkPlan& planned, std::vector<std::string>& seen, std::optional<Refusal> closed)
        : plan_(planned), seen_(seen), closed_(std::move(closed)) {}

    [[nodiscard]] const SinkPlan& plan() const override { return plan_; }
    [[nodiscard]] std::string_view identity() const override { return "test"; }
    [[nodiscard]] std::optional<Refusal> closed() const override { return closed_; }
    [[nodiscard]] std::optional<Refusal> check(const Request& request) const override {
        if (request.body.contains("unknown")) return Refusal{Reason::unknown_argument};
        return std::nullopt;
    }
    void dispatch(Ticket ticket) override {
        seen_.push_back(ticket.request().body);
        ticket.answer({.body = "answer"});
    }
    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }
    [[nodiscard]] Response refusal(const Refusal& /*why*/, bool /*in_stream*/) const override { return {}; }

private:
    const SinkPlan& plan_;
    std::vector<std::string>& seen_;
    std::optional<Refusal> closed_;
};

// The audit and the policy are files, in a folder of their own.
class Desk {
public:
    explicit Desk(const std::string& rules, LabelSet response_ceiling = public_label | pii) {
        static const bool started = sodium_init() >= 0 && open_loop();
        REQUIRE(started);
        REQUIRE(::mkdtemp(folder_.data()) != nullptr);
        fs::current_path(folder_);
        std::ofstream("policy.cedar") << "permit(principal, action, resource);" << rules;
        const auto tool = [](const char* name, LabelSet ceiling, LabelSet label) {
            return Tool{{.alias = name, .name = name, .ceiling = ceiling, .label = label, .callable = true}};
        };
        plan_.tools = {tool("mail", public_label, public_label), tool("crm", public_label | pii, pii),
                       tool("web", public_label, public_label), tool("refund", public_label, public_label),
                       tool("post", public_label, public_label)};
        plan_.tools[4].sink.asked_ceiling = ~LabelSet{0};
        plan_.tools[4].sink.approval = Approval::always;
        plan_.tools[0].sink.addresses = {"to", "message.to.email"};
        plan_.tools[3].sink.approval = Approval::if_untrusted;
        plan_.response_ceiling = response_ceiling;
        policy_.emplace(plan_);
        log_.emplace(false, -1);
        REQUIRE(guard.emplace(plan_, *policy_, *log_).begin());
        log_->on_row = [this](const audit::Cells& cells, std::string_view /*hash*/) {
            const json::Value row = json::parse(audit::to_line(cells)).value();
            steps.append(row["kind"].string()).append(seen.empty() ? " " : "(sent) ");
        };
    }
    Desk(const Desk&) = delete;
    Desk& operator=(const Desk&) = delete;
    ~Desk() {
        std::error_code kept;
        fs::current_path("/", kept);
        fs::remove_all(folder_, kept);
    }

    // "allowed", "waiting" or the reason for the denial.
    std::string call(std::string_view alias, const std::string& arguments = "{}") {
        const auto named = [](const Tool& tool) { return tool.sink.alias; };
        const SinkPlan& sink = std::ranges::find(plan_.tools, alias, named)->sink;
        told = "waiting";
        const auto hear = [this](const Message& message) {
            told = message.refused ? info(*message.refused).word : "allowed";
            steps.append(message.body.empty() ? "refused" : "released");
        };
        guard->open(std::make_unique<Recorder>(sink, seen, closed), {.body = arguments}, hear)->start();
        return told;
    }

private:
    std::string folder_ = fs::temp_directory_path() / "cordon-decision-XXXXXX";
    Plan plan_{.labels = {{"public", 0}, {"pii", 1}},
               .input_label = public_label,
               .untrusted_sources = {"input", "workspace"},
               .approvals = Approvals{.ceiling = public_label | pii},
               .policy_files = std::vector<std::string>{"policy.cedar"},
               .parameters = {{"email", "Ada@Corp.Example"}}};
    std::optional<Policy> policy_;
    std::optional<audit::Log> log_;

public:
    std::optional<Guard> guard;
    std::vector<std::string> seen;
    std::string told;
    std::optional<Refusal> closed;  // What the catalog says of every sink.
    // The kind of each audit row, marked "(sent)" once a sink has seen a request, and then what the caller
    // got.
    std::string steps;
};

}  // namespace

TEST_CASE("the first check that fails gives the reason, and the sink sees nothing") {
    Desk desk(
        R"(forbid(principal, action, resource == Resource::"refund") when { context has arguments.big };)");
    CHECK(desk.call("refund", R"({"big":1})") == "policy");
    CHECK(desk.call("refund", R"({"big":1,"unknown":1})") == "unknown_argument");
    CHECK(desk.call("crm") == "allowed");
    CHECK(desk.call("refund", R"({"big":1,"unknown":1})") == "sink_ceiling");
    CHECK(!desk.guard->revise(json::Object{{"revision", 1}, {"allow", json::Array{}}}, [] {}));
    CHECK(desk.call("refund", R"({"big":1,"unknown":1})") == "revoked");
    desk.closed = Refusal{Reason::tool_closed};
    CHECK(desk.call("refund", R"({"big":1,"unknown":1})") == "tool_closed");
    CHECK(desk.seen == std::vector<std::string>{"{}"});
}

TEST_CASE("the intent is committed before the dispatch, and the outcome before the release") {
    Desk desk("");
    CHECK(desk.call("post") == "waiting");
    CHECK(desk.guard->waiting().at(0)->decide(true, 0));
    CHECK(desk.steps == "approval approval intent outcome(sent) released");
}

TEST_CASE("a call whose intent cannot be written does not happen") {
    Desk desk("");
    desk.guard->log.before_row = [] { return false; };
    CHECK(desk.call("web") == "audit_failed");
    CHECK(desk.seen.empty());
}

TEST_CASE("a response whose outcome cannot be written is not released") {
    Desk desk("");
    desk.guard->log.before_row = [&desk] { return desk.seen.empty(); };
    CHECK(desk.call("web") == "audit_failed");
    CHECK(desk.steps == "intent refused");
    CHECK(desk.seen.size() == 1);
}

TEST_CASE("a response adds its label, and then meets the response ceiling and Cedar in that order") {
    const std::string rule = "forbid(principal, action, resource) when { context has egress };";
    for (const LabelSet ceiling : {public_label, public_label | pii}) {
        Desk desk(rule, ceiling);
        CHECK(desk.call("crm") == (ceiling == public_label ? "response_ceiling" : "policy"));
        CHECK(desk.steps == "intent outcome(sent) refused");
        CHECK(desk.guard->labels.held() == (public_label | pii));
    }
}

TEST_CASE("nobody is asked about a call that a rule forbids") {
    Desk desk(R"(forbid(principal, action, resource == Resource::"post");)");
    CHECK(desk.call("post") == "policy");
    CHECK(desk.steps == "denial refused");
}

TEST_CASE("an approved call is judged again, by the run as it is then") {
    Desk desk(R"(forbid(principal, action, resource == Resource::"refund") when { context.calls > 0 };)");
    CHECK(desk.call("refund", R"({"n":1})") == "waiting");
    CHECK(desk.call("refund", R"({"n":2})") == "waiting");
    for (const auto& call : desk.guard->waiting()) {
        CHECK(call->decide(true, 0));
        CHECK(!call->decide(true, 0));
    }
    CHECK(desk.told == "policy");
    CHECK(desk.seen == std::vector<std::string>{R"({"n":1})"});
}

TEST_CASE("a waiting call is denied as soon as a new label closes its sink") {
    Desk desk("");
    CHECK(desk.call("refund", R"({"n":1})") == "waiting");
    const auto waiting = desk.guard->waiting().at(0);
    CHECK(desk.call("crm") == "allowed");
    CHECK(!waiting->decide(true, 0));
    CHECK(desk.seen == std::vector<std::string>{"{}"});
}

TEST_CASE("an approver is told every untrusted source and the parameters") {
    Desk desk("");
    for (const char* alias : {"web", "mail", "web"}) CHECK(desk.call(alias) == "allowed");
    CHECK(desk.call("refund") == "waiting");
    const json::Value shown = describe_waiting(*desk.guard).array().at(0);
    CHECK(shown["reason"].string() == "the run is untrusted, by input, workspace, web, mail");
    CHECK(json::dump(shown["params"]) == R"({"email":"Ada@Corp.Example"})");
    CHECK(desk.guard->log.tally().approval_ms == Approvals().timeout.count());
    CHECK(desk.guard->waiting().at(0)->decide(true, 0));
    CHECK(desk.told == "allowed");
    CHECK(desk.guard->log.tally().approval_ms < Approvals().timeout.count());
}

TEST_CASE("an approval passes a ceiling only if the approver was told so") {
    Desk desk("");
    CHECK(desk.call("post", R"({"n":1})") == "waiting");
    CHECK(desk.call("crm") == "allowed");
    CHECK(desk.guard->waiting().at(0)->decide(true, 0));
    CHECK(desk.seen.size() == 1);
    CHECK(desk.guard->waiting().at(0)->why_asked().starts_with("above the ceiling: the run holds pii"));
    CHECK(desk.guard->waiting().at(0)->decide(true, 0));
    CHECK(desk.seen.back() == R"({"n":1})");
    CHECK(desk.call("post", R"({"n":1})") == "waiting");
}

TEST_CASE("a rule on addresses holds every recipient, however it is written") {
    Desk desk(R"(forbid(principal, action, resource == Resource::"mail")
                 unless { ["Corp.Example"].containsAll(context.domains) && context.addresses.contains(context.params.email) };)");
    CHECK(desk.call("mail", R"({"to":"Ada <ADA@corp.example>","cc":["b@corp.example"],"bcc":null})") ==
          "allowed");
    for (const std::string more :
         {R"("cc":"eve@evil.example, b@corp.example")", R"("BCC":["eve@evil.example"])",
          R"("To":"eve@evil.example")", R"("bcc":{"email":"b@corp.example"})", R"("bcc":7)",
          R"("cc":"eve@evil.example b@corp.example")", R"("message":{"to":[{"email":"eve@evil.example"}]})",
          R"("message":{"to":"eve@evil.example"})"}) {
        CHECK_MESSAGE(desk.call("mail", R"({"to":"ada@corp.example",)" + more + "}") == "policy", more);
    }
    CHECK(desk.seen.size() == 1);
}

TEST_CASE("a key that the rules spell otherwise is denied, for the sinks that they judge") {
    Desk desk(R"(forbid(principal, action, resource == Resource::"web")
                 when { context has arguments.options.dry_run || context has arguments.path };)");
    for (const char* arguments : {R"({"Path":"/etc"})", R"({"options":{"dryRun":false}})"}) {
        CHECK(desk.call("web", arguments) == "policy");
        CHECK(desk.call("mail", arguments) == "allowed");
    }
    CHECK(desk.call("web", R"({"dryRun":false,"options":{"Path":1}})") == "allowed");
}
