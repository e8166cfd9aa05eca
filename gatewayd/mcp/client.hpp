// An MCP client for one server, in either era. It offers no roots or sampling, and makes its own request ids.
// client.cpp greets, lists and reads messages. client_calls.cpp carries calls, their progress and questions.
#pragma once

#include <expected>
#include <map>
#include <set>

#include "common/protocol/mcp.hpp"
#include "gatewayd/mcp/greeting.hpp"
#include "gatewayd/mcp/transport.hpp"

namespace cordon::mcp {

struct Trouble {
    Fault fault;
    std::string detail;  // Fixed text.
    json::Value error;   // The server's own JSON-RPC error, if it sent one. This is payload.
};
// A result, whose arrays and objects are folded.
using Answer = std::expected<json::Value, Trouble>;

// A call as its server gets it.
struct Wording {
    std::string_view method;
    std::optional<std::string> name;  // For the Mcp-Name header.
    std::string members;              // The inside of the params object.
    std::vector<std::string> headers;
};
[[nodiscard]] Wording by_name(Offer offer, const std::string& name, std::string_view arguments);

struct Listener {
    std::function<void(Answer)> done;
    std::function<void(const json::Value& params)> progress;  // Optional.
    bool takes_forms = false;
};

// In either era, a question comes to `done` as such a result. An older server's has this one key, and its
// call stays open until `Client::answer` or `cancel`.
[[nodiscard]] bool asks_for_input(const json::Value& result);
inline constexpr std::string_view only_question = "question";

class Client final : private Receiver {
public:
    struct Events {
        std::function<void()> listing_began;
        // For a kind without definitions it is called once, with null, if the server has that kind.
        std::function<void(Offer offer, const json::Value& definition)> listed;
        std::function<void(bool whole)> listing_ended;
        std::set<Offer> wanted;  // The kinds that the configuration has of this server.
    };

    Client(const Server& server, const Limits& limits, Events events,
           const std::function<std::unique_ptr<Transport>(Receiver&)>& connect);

    // Greets and lists first if either is due, then calls `then`: at once if neither is.
    void when_settled(std::function<void()> then);
    // Gives the greeting that is under way this long from now, in place of limits.greeting.
    void allow(Millis limit);

    [[nodiscard]] bool settled() const { return greeting::is_settled(state_); }
    [[nodiscard]] bool greeted() const { return !state_.version.empty(); }
    [[nodiscard]] std::string version() const { return std::string(state_.version); }
    [[nodiscard]] const std::string& trouble() const { return trouble_; }
    [[nodiscard]] const std::string& instructions() const { return instructions_; }
    // Whether calls carry `Mcp-Param-*` headers.
    [[nodiscard]] bool mirrors() const { return state_.remote && stateless(); }

    std::int64_t call(Wording wording, Listener listener);
    [[nodiscard]] bool waits_for_answer(std::int64_t id) const;
    // `listener` hears the rest of the call, perhaps at once.
    void answer(std::int64_t id, const json::Value& reply, Listener listener);
    void cancel(std::int64_t id);

    [[nodiscard]] Transport& transport() const { return *transport_; }

private:
    void on_message(json::Value message, std::int64_t stream) override;
    void on_fault(std::int64_t id, Fault fault, std::string_view detail) override;
    void on_deaf() override;
    void on_listening() override;
    void on_notification(std::string_view method, const json::Value& params);
    void on_request(std::string_view method, const json::Value& id);
    void on_progress(const json::Value& params);
    // False if no call can take it.
    bool on_question(const json::Value& id, const json::Value& params, std::int64_t stream);
    void end_call(std::int64_t id, Answer answer);

    [[nodiscard]] bool stateless() const;
    // `members` is the inside of the params object.
    std::int64_t request(std::string_view method, std::string_view members, bool modern,
                         std::function<void(Answer)> done, std::vector<std::string> headers = {});
    void notify(std::string_view method, const json::Value& params, std::function<void()> delivered = {});
    void send_result(const json::Value& id, const json::Value& result);
    void forget(std::int64_t id);

    // Takes one step, and does its action: one of the methods below.
    void feed(greeting::Input input);
    void discover();
    void initialize();
    void announce();
    void listen();
    void list();
    void list_page();
    void finish(std::string trouble);

    void take_greeting(greeting::Event event, const json::Value& answer);
    void take_page(const Answer& answer);

    struct OpenCall {
        Listener listener;
        json::Value question;         // The id of the server's request, while that waits for the agent.
        std::optional<Answer> early;  // A result that came in the meantime.
    };

    const Limits& limits_;
    bool elicitation_;
    Events events_;
    greeting::State state_;
    std::unique_ptr<Transport> transport_;
    std::map<std::int64_t, std::function<void(Answer)>> pending_;
    std::map<std::int64_t, OpenCall> calls_;
    std::vector<Offer> offered_;   // The kinds that a listing covers.
    std::vector<Offer> unlisted_;  // In the listing under way.
    std::vector<std::function<void()>> waiting_;
    std::string trouble_;
    std::string instructions_;
    json::Value cursor_;
    std::int64_t last_id_ = 0;
    std::int64_t probe_id_ = 0;
    std::int64_t round_id_ = 0;  // Of initialize or a listing.
    std::int64_t subscription_id_ = 0;
    Timer timer_;
};

}  // namespace cordon::mcp
