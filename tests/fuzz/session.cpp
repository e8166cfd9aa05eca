// A real gatewayd Session, with its guard, audit and MCP client. The input plays the bridge and a tool
// server; the properties are judged by what reaches that server and stdout. There is no network.
#include "gatewayd/guard/session.hpp"

#include "tests/fuzz/peer.hpp"

namespace cordon::fuzz {
namespace {

using wire::Kind;

enum SessionStep : std::uint8_t {
    admit_input,
    bridge_message,
    bridge_bytes,
    server_answer,
    server_line,
    step_count
};

// Labels: 1 public, 2 the input's, 4 what `vault` adds.
const Plan& session_plan() {
    static const Plan plan{.limits = {.calls = 8, .frame = 512, .output = 2048, .stderr_bytes = 64},
                           .labels = {{"public", 0}, {"confidential", 2}, {"mnpi", 3}},
                           .input_label = 2,
                           .response_ceiling = 7,
                           .servers = {{.name = "s", .era = Era::legacy}},
                           .tools = {{{.alias = "lookup", .name = "lookup", .ceiling = 3, .label = 1}},
                                     {{.alias = "vault", .name = "vault", .ceiling = 7, .label = 4}},
                                     {{.alias = "post", .name = "post", .ceiling = 1, .label = 1}}},
                           .result = SinkPlan{.alias = "result", .name = "result", .ceiling = 3},
                           .stderr_sink = SinkPlan{.alias = "stderr", .name = "stderr", .ceiling = 1}};
    return plan;
}

class Stage {
public:
    Stage() {
        log_.on_row = [this](const audit::Cells& cells, std::string_view) { see_row(cells); };
        session_.tools().greet([this] { session_.welcome(); });
        settle();
        HOLDS(welcomed_);
    }

    void play(Choices& choices) {
        const auto step = choices.byte() % step_count;
        if (step == admit_input && !std::exchange(admitted_, true)) session_.admit("{}");
        if (step == bridge_bytes) bridge_.say(choices.bytes(choices.byte()));
        if (step == server_line) server_out_.say(std::string(choices.part()) + '\n');
        if (step == server_answer) answer(last_call_, choices.part());
        if (step == bridge_message) {
            const auto kind = static_cast<Kind>(choices.byte());
            const std::uint8_t id = choices.byte();
            const auto detail = static_cast<std::uint16_t>(choices.byte() - 1);
            const std::string_view body = choices.part();
            bridge_.say(std::string(wire::header(kind, id, body.size(), detail).bytes()).append(body));
        }
        settle();
    }

    void finish() {
        if (!ended) end(Ending::stopped);
        settle();
        HOLDS(intents_ == outcomes_ && intents_ <= session_plan().limits.calls);
    }

    bool ended = false;

private:
    void end(Ending why) {
        HOLDS(info(why).exit_code >= 4 && !std::exchange(ended, true));
        session_.close();
        guard_.close(why);
    }

    void answer(const json::Value& id, std::string_view result) const {
        server_out_.say(R"({"jsonrpc":"2.0","id":)" + json::dump(id) + R"(,"result":)" + std::string(result) +
                        "}\n");
    }

    void see_row(const audit::Cells& cells) {
        HOLDS(!audit::to_line(cells).contains("CANARY"));
        const std::string_view kind = cells[2].string();
        const std::string sink(cells[4].string());
        if (kind == "outcome") ++outcomes_;
        if (kind == "outcome" && sink == "vault" && cells[5].string() == "allow") raised_ = true;
        if (kind != "intent") return;
        HOLDS(admitted_ && (sink == "vault" || (!raised_ && (sink == "lookup" || sink == "result"))));
        ++intents_;
        ++permitted_[sink];
    }

    void serve(const json::Value& message) {
        const std::string_view method = message["method"].string();
        if (method == "initialize") answer(message["id"], R"({"protocolVersion":"2025-06-18"})");
        if (method == "tools/list")
            answer(message["id"], R"({"tools":[{"name":"lookup"},{"name":"vault"},{"name":"post"}]})");
        if (method != "tools/call") return;
        HOLDS(permitted_[std::string(message["params"]["name"].string())]-- > 0);
        last_call_ = message["id"];
    }

    void read_answers() {
        while (const auto header = framing::peek<wire::Header>(bridge_.heard.view())) {
            const auto body = framing::body(*header, bridge_.heard.view());
            if (!body) return;
            welcomed_ = welcomed_ || header->kind == Kind::welcome;
            HOLDS(header->kind >= Kind::pulse && (admitted_ || header->kind <= Kind::welcome));
            const std::string_view text =
                header->detail == 0 ? *body : body->substr(body->find("\r\n\r\n") + 4);
            HOLDS(text.empty() || (!text.contains('\n') && json::parse(text, json::max_depth * 2)));
            bridge_.heard.consume(sizeof *header + body->size());
        }
    }

    // Turns the loop until nothing more is said.
    void settle() {
        for (bool busy = true; busy;) {
            turn_loop();
            busy = false;
            for (Peer* peer : {&bridge_, &server_in_, &result_}) busy = peer->hear() || busy;
            while (const auto message = server_in_.line()) serve(*message);
            while (result_.line()) HOLDS(permitted_["result"]-- > 0);
            read_answers();
        }
    }

    Peer bridge_{gatewayd_slot::bridge}, result_{gatewayd_slot::result};
    Peer server_in_{gatewayd_slot::first_server}, server_out_{gatewayd_slot::first_server + 1};
    gatewayd::Policy policy_{session_plan()};
    gatewayd::Http http_{session_plan()};
    audit::Log log_{false, -1};
    gatewayd::Guard guard_{session_plan(), policy_, log_};
    gatewayd::Session session_{session_plan(), guard_, log_, http_, [this](Ending why) { end(why); }};
    std::map<std::string, int> permitted_;  // For each sink: intents that nothing has yet arrived for.
    json::Value last_call_;
    std::size_t intents_ = 0, outcomes_ = 0;
    bool welcomed_ = false, admitted_ = false, raised_ = false;
};

void check_session(std::string_view input) {
    prepare_process();
    ::unlink("audit.db");
    Stage stage;
    for (Choices choices{input}; !choices.rest.empty() && !stage.ended;) stage.play(choices);
    stage.finish();
}

Seeds session_seeds() {
    const auto message = [](Kind kind, char id, int detail, std::string_view body = {}) {
        return std::string{bridge_message, static_cast<char>(kind), id, static_cast<char>(detail + 1)}.append(
                   body) +
               '\0';
    };
    const std::string admit(1, admit_input);
    const std::string secret = R"({"CANARY":"CANARY"})";
    const std::string answer =
        char{server_answer} + std::string(R"({"content":[{"type":"text","text":"CANARY"}]})") + '\0';
    const std::string result = message(Kind::frame_call, 9, -1, secret);
    return {
        admit + message(Kind::frame_call, 1, 0, secret) + answer + result +
            message(Kind::mcp_call, 2, 2, secret),
        admit + message(Kind::mcp_call, 1, 1, secret) + answer + result +
            message(Kind::stderr_piece, 2, 0, "CANARY"),
        admit + message(Kind::mcp_call, 1, 0, "{}") + message(Kind::cancel, 1, 0) +
            message(Kind::refusal, 0, 3) +
            message(Kind::model_call, 2, 0, "/v1/messages\n\n{\"model\":\"CANARY\"}"),
        admit + char{server_line} + R"({"jsonrpc":"2.0","method":"notifications/tools/list_changed"})" +
            '\0' + message(Kind::mcp_call, 1, 0, "{}") + char{server_line} +
            R"({"jsonrpc":"2.0","id":7,"method":"ping"})",
        std::string{bridge_bytes, sizeof(wire::Header)}.append(wire::header(Kind::hold, 0, 0, 0).bytes()) +
            result};
}

const Target session_target("session", check_session, session_seeds);

}  // namespace
}  // namespace cordon::fuzz
