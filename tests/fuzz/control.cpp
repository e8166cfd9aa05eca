// A real Guard behind its control socket. The input plays the operator's connections, and opens calls that
// need approval. A call leaves only on a well-formed approval of that very call, once, and never while its
// sink is revoked.
#include "gatewayd/guard/control_socket.hpp"
#include "tests/fuzz/peer.hpp"

namespace cordon::fuzz {
namespace {

// The low bits of a step's byte. The others pick a connection or a tool.
enum OperatorStep : std::uint8_t { open_call, say_line, say_bytes, stop_saying, walk_away, answer_calls };
constexpr unsigned operator_steps = 8;
constexpr std::string_view control_name = "control.sock";

const Plan& control_plan() {
    const auto tool = [](const char* alias) {
        return Tool{{.alias = alias,
                     .name = alias,
                     .ceiling = 1,
                     .label = 1,
                     .callable = true,
                     .trusted = true,
                     .approval = Approval::always}};
    };
    // No approval may time out, however slow the machine is.
    static const Plan plan{.labels = {{"public", 0}},
                           .input_label = 1,
                           .response_ceiling = 1,
                           .tools = {tool("pay"), tool("post")},
                           .approvals = Approvals{.ceiling = 1, .timeout = std::chrono::hours(1)}};
    return plan;
}

class WatchedSink final : public gatewayd::Sink {
public:
    WatchedSink(const SinkPlan& sink, std::function<void(gatewayd::Ticket)> dispatched)
        : plan_(sink), dispatched_(std::move(dispatched)) {}

    [[nodiscard]] const SinkPlan& plan() const override { return plan_; }
    [[nodiscard]] std::string_view identity() const override { return "watched"; }
    void dispatch(gatewayd::Ticket ticket) override { dispatched_(std::move(ticket)); }
    gatewayd::Outcome stop(std::optional<gatewayd::Reason> /*why*/) override { return {}; }
    [[nodiscard]] gatewayd::Response refusal(const gatewayd::Refusal& /*why*/,
                                             bool /*in_stream*/) const override {
        return {};
    }

private:
    const SinkPlan& plan_;
    std::function<void(gatewayd::Ticket)> dispatched_;
};

class Desk {
public:
    Desk() {
        guard_.log.on_row = [](const audit::Cells& cells, std::string_view) {
            for (const json::Value& cell : cells) HOLDS(!cell.string().contains("CANARY"));
        };
    }

    void play(Choices& choices) {
        const std::uint8_t choice = choices.byte();
        const std::size_t which = choice / operator_steps;
        Operator& client = operators_.at(which % operators_.size());
        switch (choice % operator_steps) {
            case open_call: open(control_plan().tools.at(which % 2).sink); break;
            case say_bytes: say(client, choices.part()); break;
            case stop_saying: end_request(client); break;
            case walk_away:
                end_request(client);
                client = {};
                break;
            case answer_calls: answer_dispatched(); break;
            default: say(client, std::string(choices.part()) + '\n');
        }
        settle();
    }

    // Every request that was whole has had its answer.
    void finish() {
        answer_dispatched();
        settle();
        for (const Operator& client : operators_) HOLDS(!client.whole);
    }

private:
    struct Operator {
        Fd socket;
        std::string said;
        bool whole = false;  // Whatever it says from now on must not count.
        bool may_see_payload = false;
    };

    void open(const SinkPlan& tool) {
        // Calls are numbered as they arrive, which is checked below.
        const std::int64_t number = ++last_call_;
        const std::string body = R"({"CANARY":)" + std::to_string(number) + "}";
        const auto dispatched = [this, &tool, number, body](gatewayd::Ticket ticket) {
            HOLDS(approved_ == number && undecided_.erase(number) == 1);
            HOLDS(allowed_.contains(tool.alias) && ticket.request().body == body);
            tickets_.push_back(std::move(ticket));
        };
        const auto ended = [this, number](const gatewayd::Message&) { undecided_.erase(number); };
        undecided_.insert(number);
        const auto call = guard_.open(std::make_unique<WatchedSink>(tool, dispatched), {.body = body}, ended);
        call->start();
        HOLDS(call->number() == number);
    }

    void answer_dispatched() {
        for (const gatewayd::Ticket& ticket : std::exchange(tickets_, {})) ticket.answer({.body = "{}"});
    }

    void say(Operator& client, std::string_view bytes) {
        if (!client.socket) {
            client.socket.reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
            const sockaddr_un address = address_of(control_name);
            HOLDS(::connect(client.socket.get(), reinterpret_cast<const sockaddr*>(&address),
                            sizeof address) == 0);
        }
        write_all(client.socket.get(), bytes);
        client.said += bytes;
        if (client.said.contains('\n')) expect(client);
    }

    void end_request(Operator& client) {
        if (!client.socket) return;
        ::shutdown(client.socket.get(), SHUT_WR);
        if (!client.said.empty()) expect(client);
    }

    // Works out what the request entitles the guard to do.
    void expect(Operator& client) {
        if (std::exchange(client.whole, true)) return;
        const std::string line = client.said.substr(0, client.said.find('\n'));
        const json::Value request = json::parse(line).value_or(json::Value());
        if (request.find("pending") != nullptr) {
            client.may_see_payload = request["pending"].string() != "numbers";
        } else if (request["approve"].is_true()) {
            approved_ = request["call"].integer();
        } else if (request.find("approve") != nullptr) {
            undecided_.erase(request["call"].integer().value_or(0));
        } else {
            expect_revision(request);
        }
    }

    // Anything but a good revision revokes everything.
    void expect_revision(const json::Value& request) {
        allowed_.clear();
        const std::int64_t revision = request["revision"].integer().value_or(0);
        if (revision <= revision_ || !request["allow"].is_array() || request.object().size() != 2) return;
        std::set<std::string> named;
        for (const json::Value& alias : request["allow"].array()) {
            if (alias.string() != "pay" && alias.string() != "post") return;
            named.emplace(alias.string());
        }
        allowed_ = named;
        revision_ = revision;
    }

    void settle() {
        turn_loop();
        // An approval acts at once or never: it is not kept for a call that comes later.
        HOLDS(!approved_ || !undecided_.contains(*approved_));
        approved_.reset();
        for (Operator& client : operators_) {
            if (client.socket) read_answer(client);
        }
    }

    static void read_answer(Operator& client) {
        std::array<char, 8192> block{};
        const ssize_t got = ::read(client.socket.get(), block.data(), block.size());
        if (got < 0 && errno == EAGAIN) return;
        HOLDS(client.whole == (got > 0));
        if (got > 0) {
            const std::string_view answer(block.data(), got);
            HOLDS(answer.find('\n') == answer.size() - 1 && json::parse(answer));
            HOLDS(client.may_see_payload || !answer.contains("CANARY"));
        }
        client = {};
    }

    gatewayd::Policy policy_{control_plan()};
    gatewayd::Guard guard_{control_plan(), policy_, shared_log()};
    gatewayd::ControlSocket control_{guard_, ::geteuid()};
    std::array<Operator, 3> operators_;
    std::vector<gatewayd::Ticket> tickets_;
    std::int64_t last_call_ = 0, revision_ = 0;
    std::set<std::int64_t> undecided_;
    std::optional<std::int64_t> approved_;  // By the request that is being heard.
    std::set<std::string> allowed_{"pay", "post"};
};

void check_control(std::string_view input) {
    prepare_process();
    static const int listener = ::dup2(listen_at(control_name).get(), gatewayd_slot::control);
    HOLDS(listener >= 0);
    {
        // With more steps than this, the guard could drop the oldest connection unheard.
        constexpr int max_steps = 16;
        Desk desk;
        Choices choices{input};
        for (int step = 0; step < max_steps && !choices.rest.empty(); ++step) desk.play(choices);
        desk.finish();
    }
    turn_loop();
}

Seeds control_seeds() {
    const auto step = [](OperatorStep what, unsigned which = 0) {
        return std::string(1, static_cast<char>(what + which * operator_steps));
    };
    const auto line = [&step](std::string_view text) { return step(say_line) + as_part(text); };
    const std::string call = step(open_call);
    const std::string approval = line(R"({"call":1,"approve":true})");
    return {call + approval + approval,
            call + step(open_call, 1) + line(R"({"call":2,"approve":true})"),
            call + line(R"({"call":1,"approve":false})") + approval,
            call + line(R"({"pending":true})") + line(R"({"pending":"numbers"})"),
            call + line(R"({"revision":1,"allow":["post"]})") + approval,
            call + approval + line(R"({"revision":2,"allow":["pay","post"]})") + step(answer_calls),
            call + step(say_bytes, 1) + as_part(R"({"call":1,)") + line(R"({"call":"1","approve":1})") +
                step(say_bytes, 1) + as_part(R"("approve":true})") + step(stop_saying, 1),
            call + step(say_bytes) + as_part(R"({"CANARY":1,"call":1,"approve":tru)") + step(walk_away)};
}

const Target control_target("control", check_control, control_seeds);

}  // namespace
}  // namespace cordon::fuzz
