// How JSON-RPC messages reach one server, and how its own come back.
#pragma once

#include <memory>

#include "common/json/json.hpp"
#include "gatewayd/http/transfer.hpp"

namespace cordon::mcp {

enum class Fault : std::uint8_t { error, too_large, session_lost, revision_refused, gone };

struct Outgoing {
    std::int64_t id = 0;  // 0 if no answer is expected.
    bool is_call = false;
    std::string body;
    std::vector<std::string> headers;
    std::function<void()> delivered;  // Optional; may be called at once.
};

// The members of a result stay text, so that a large one takes no more room than it came in.
inline const json::Reading message_reading{.levels = 2, .mend = true};

inline constexpr std::int64_t every_request = -1;

// A transport calls these from the loop, never from inside one of its own methods.
class Receiver {
public:
    // `stream` is the request whose response it came in, or 0 if the transport cannot tell.
    virtual void on_message(json::Value message, std::int64_t stream) = 0;
    // `detail` is fixed text.
    virtual void on_fault(std::int64_t id, Fault fault, std::string_view detail) = 0;
    // Changes to the tool list may have gone unheard.
    virtual void on_deaf() = 0;
    // From now on they are heard.
    virtual void on_listening() = 0;

protected:
    ~Receiver() = default;
};

class Transport {
public:
    virtual ~Transport() = default;

    virtual void send(Outgoing message) = 0;
    // Whether the server is so far behind that messages which can be dropped should be.
    [[nodiscard]] virtual bool congested() const = 0;
    virtual void end_session() = 0;

    // The rest matter only over HTTP.
    virtual void abandon(std::int64_t /*id*/) {}
    // Names the negotiated handshake revision; an empty one forgets the session.
    virtual void use_session(std::string_view /*version*/) {}
    // True if `on_listening` or `on_deaf` is to follow.
    virtual bool listen() { return false; }
    // Whether the server has no stream on which to tell of changes.
    [[nodiscard]] virtual bool streamless() const { return false; }
    [[nodiscard]] virtual bool busy() const { return false; }
};

[[nodiscard]] std::unique_ptr<Transport> over_stdio(Fd to_server, Fd from_server, std::size_t limit,
                                                    Receiver& receiver);
[[nodiscard]] std::unique_ptr<Transport> over_http(gatewayd::Http& http, const Endpoint& endpoint,
                                                   std::size_t limit, Receiver& receiver);

}  // namespace cordon::mcp
