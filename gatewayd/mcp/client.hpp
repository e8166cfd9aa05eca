// An MCP client for one server, in either era. It offers no roots, sampling or elicitation, makes its
// own request ids, and passes on nothing that a server says but instructions, definitions and answers.
#pragma once

#include <expected>
#include <map>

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

class Client final : private Receiver {
public:
    struct Events {
        std::function<void()> listing_began;
        std::function<void(const json::Value& tool)> listed;
        std::function<void(bool whole)> listing_ended;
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

    std::int64_t call(std::string_view tool, std::string_view arguments, std::vector<std::string> headers,
                      std::function<void(Answer)> done);
    void cancel(std::int64_t id);

    [[nodiscard]] Transport& transport() const { return *transport_; }

private:
    void on_message(json::Value message) override;
    void on_fault(std::int64_t id, Fault fault, std::string_view detail) override;
    void on_deaf() override;
    void on_listening() override;
    void on_notification(std::string_view method, const json::Value& params);
    void on_request(std::string_view method, const json::Value& id);

    [[nodiscard]] bool stateless() const;
    // `members` is the inside of the params object.
    std::int64_t request(std::string_view method, std::string_view members, bool modern,
                         std::function<void(Answer)> done, std::vector<std::string> headers = {});
    void notify(std::string_view method, const json::Value& params, std::function<void()> delivered = {});
    void forget(std::int64_t id);

    // Takes one step, and does its action: one of the methods below.
    void feed(greeting::Input input);
    void discover();
    void initialize();
    void announce();
    void listen();
    void list_page();
    void finish(std::string trouble);

    void take_greeting(greeting::Event event, const json::Value& answer);
    void take_page(const Answer& answer);

    const Limits& limits_;
    Events events_;
    greeting::State state_;
    std::unique_ptr<Transport> transport_;
    std::map<std::int64_t, std::function<void(Answer)>> pending_;
    std::vector<std::function<void()>> waiting_;
    std::string trouble_;
    std::string instructions_;
    json::Value cursor_;
    std::int64_t last_id_ = 0;
    std::int64_t probe_id_ = 0;
    std::int64_t round_id_ = 0;  // Of initialize or tools/list.
    std::int64_t subscription_id_ = 0;
    Timer timer_;
};

}  // namespace cordon::mcp
