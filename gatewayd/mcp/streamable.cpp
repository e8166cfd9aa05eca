// Streamable HTTP: one POST a message, answered with JSON or with events.
#include "common/protocol/mcp.hpp"
#include "common/sys/pace.hpp"
#include "gatewayd/mcp/advice.hpp"
#include "gatewayd/mcp/transport.hpp"
#include "gatewayd/model/sse.hpp"

namespace cordon::mcp {
namespace {

using gatewayd::Transfer;

constexpr Millis notice_timeout{10'000};

class Streamable final : public Transport {
public:
    Streamable(gatewayd::Http& http, const Endpoint& endpoint, std::size_t limit, Receiver& receiver)
        : http_(http),
          endpoint_(endpoint),
          route_(http.route(endpoint)),
          limit_(limit),
          receiver_(receiver) {}

    void send(Outgoing message) override {
        message.headers.emplace_back("Content-Type: application/json");
        const std::int64_t key = message.id != 0 ? message.id : --last_notice_;
        std::optional<Outgoing> spare;
        if (endpoint_.oauth && key > 0 && !message.is_call) spare = message;
        Exchange& exchange = start(key, "POST", std::move(message.headers), std::move(message.body));
        exchange.spare = std::move(spare);
        exchange.delivered = std::move(message.delivered);
        exchange.is_call = message.is_call;
        if (key < 0) exchange.timer.emplace([this, key] { finish(key); }).start(notice_timeout);
    }

    [[nodiscard]] bool congested() const override {
        return std::distance(exchanges_.begin(), exchanges_.lower_bound(server_stream)) > 64;
    }

    void abandon(std::int64_t id) override {
        // An answered request's stream is read to its end, so that its connection can be used again.
        const auto found = exchanges_.find(id);
        if (found != exchanges_.end() && !found->second.answered) exchanges_.erase(found);
    }

    void use_session(std::string_view version) override {
        version_ = version;
        session_ = std::exchange(offered_session_, {});
        if (!version.empty()) return;
        session_.clear();
        offers_stream_ = true;
        exchanges_.erase(server_stream);
    }

    bool listen() override {
        if (exchanges_.contains(server_stream) || !offers_stream_) return false;
        start(server_stream, "GET", {}, {});
        return true;
    }

    [[nodiscard]] bool streamless() const override { return !offers_stream_; }

    void end_session() override {
        exchanges_.clear();
        if (!session_.empty()) start(--last_notice_, "DELETE", {}, {});
    }

    [[nodiscard]] bool busy() const override { return !exchanges_.empty(); }

private:
    // Keys: a request's id, 0 for the server's own stream, below 0 for what expects no answer.
    static constexpr std::int64_t server_stream = 0;

    struct Exchange {
        std::optional<Transfer> transfer;
        std::optional<model::EventReader> events;
        std::optional<Timer> timer;
        std::function<void()> delivered;
        // A greeting or a listing, which carries nothing of the agent's, is asked once more after a 401: by
        // then the keeper has refreshed the token. A call never is.
        std::optional<Outgoing> spare;
        std::string session;  // The one that it was sent under.
        std::string last_event;
        Millis retry{1000};
        bool is_call = false;
        bool opened = false;
        bool answered = false;
    };

    Exchange& start(std::int64_t key, const char* method, std::vector<std::string> headers,
                    std::string body) {
        headers.emplace_back(key == server_stream ? "Accept: text/event-stream"
                                                  : "Accept: application/json, text/event-stream");
        if (!session_.empty()) headers.push_back("Mcp-Session-Id: " + session_);
        if (!version_.empty()) headers.push_back("MCP-Protocol-Version: " + version_);
        Exchange& exchange = exchanges_[key];
        exchange.session = session_;
        exchange.events.emplace(limit_);
        exchange.transfer.emplace(
            http_, route_,
            Transfer::Request{method, route_.url, std::move(headers), std::move(body), key == server_stream},
            [this, key] { progress(key); });
        return exchange;
    }

    void progress(std::int64_t key) {
        Exchange& exchange = exchanges_.at(key);
        Transfer& transfer = *exchange.transfer;
        if (key > 0 && version_.empty() && transfer.status() == 200)
            adopt_session(transfer.header("mcp-session-id"));
        if (key == server_stream && transfer.is_event_stream() && !std::exchange(exchange.opened, true))
            receiver_.on_listening();

        std::vector<model::Event> events;
        bool fits = transfer.body.size() <= limit_;
        if (transfer.is_event_stream()) {
            fits = exchange.events->feed(transfer.body.view(), events);
            transfer.body.clear();
        } else if (transfer.whole() && fits &&
                   (transfer.status() == 200 || explains_failure(key, exchange))) {
            events.push_back({.data = std::string(without_bom(transfer.body.view()))});
        }
        // The receiver may abandon this exchange, so it is looked up again after each message.
        for (const model::Event& event : events) {
            pace();
            const bool is_message = event.name.empty() || event.name == "message";
            if (key >= 0 && is_message && exchanges_.contains(key)) deliver(key, event.data);
        }
        if (!exchanges_.contains(key)) return;
        if (!fits) return finish(key, Fault::too_large, "an answer is larger than limits.frame");
        if (transfer.done()) conclude(key, exchange);
    }

    void deliver(std::int64_t key, std::string_view text) {
        auto message = json::parse(text, message_reading);
        if (!message || !message->is_object()) {
            return finish(
                key, Fault::error,
                "its answer is not JSON-RPC" + (heard_ ? "" : ": " + advise_on_path(endpoint_.url)));
        }
        heard_ = true;
        denial_.clear();
        if (exchanges_.at(key).transfer->secret_removed())
            return finish(key, Fault::error, "its answer holds one of the secret headers");
        if (message->find("method") == nullptr && std::as_const(*message)["id"].integer() == key) {
            Exchange& exchange = exchanges_.at(key);
            exchange.answered = true;
            exchange.timer.emplace([this, key] { finish(key); }).start(Millis(1000));
        }
        receiver_.on_message(std::move(*message), key);
    }

    void conclude(std::int64_t key, Exchange& exchange) {
        const Transfer& transfer = *exchange.transfer;
        const long status = transfer.status();
        if (status == 401 && exchange.spare) {
            Outgoing again = *std::exchange(exchange.spare, std::nullopt);
            start(key, "POST", std::move(again.headers), std::move(again.body));
            return;
        }
        // Any other refusal may pass, so the stream is asked for again.
        if (key == server_stream && status == 405) offers_stream_ = false;
        // Servers should answer 404 to a session that they have forgotten; many answer 400.
        if ((status == 404 || status == 400) && !exchange.session.empty() && exchange.session == session_) {
            return finish(key, Fault::session_lost, "it forgot its session");
        }
        if (!exchange.events->last_id().empty()) exchange.last_event = exchange.events->last_id();
        if (const auto retry = exchange.events->retry_ms()) exchange.retry = Millis(std::max(*retry, 10));
        const std::string& last_event = exchange.last_event;
        const bool resumable = key > 0 && !exchange.answered && !version_.empty() &&
                               transfer.is_event_stream() && !last_event.empty() && is_visible(last_event);
        if (!resumable) return finish(key, Fault::error, cause_of_failure(transfer));
        // The server closed the stream early, and will hand over the rest. Nothing is sent twice.
        exchange.timer.emplace([this, key] { resume(key); }).start(exchange.retry);
    }

    // When server/discover is denied, initialize is tried. A stateless server answers that with 400, which
    // must not hide the denial.
    std::string cause_of_failure(const Transfer& transfer) {
        std::string cause = explain_failure(endpoint_, transfer, heard_);
        if (transfer.status() == 401 || transfer.status() == 403) denial_ = cause;
        return transfer.status() == 400 && version_.empty() && !denial_.empty() ? denial_ : cause;
    }

    void resume(std::int64_t key) {
        const Exchange& exchange = exchanges_.at(key);
        if (exchange.session != session_) return finish(key, Fault::error, "it forgot its session");
        start(key, "GET", {"Last-Event-ID: " + exchange.last_event}, {});
    }

    void finish(std::int64_t key, Fault fault = Fault::error, std::string_view detail = {}) {
        const auto node = exchanges_.extract(key);
        if (key > 0 && !node.mapped().answered) receiver_.on_fault(key, fault, detail);
        if (key == server_stream) receiver_.on_deaf();
        if (node.mapped().delivered) node.mapped().delivered();
    }

    // The failures whose bodies matter: one says what revision the server would accept, another what is wrong
    // with a call. A server that has forgotten its session may answer 400 too, and that comes first.
    [[nodiscard]] bool explains_failure(std::int64_t key, const Exchange& exchange) const {
        const long status = exchange.transfer->status();
        if (status != 500 && status != 422 && (status != 400 || !version_.empty())) return false;
        const json::Value body =
            json::parse(exchange.transfer->body.view(), message_reading).value_or(json::Value());
        if (body["error"]["code"].integer() == unsupported_version) return true;
        return exchange.is_call && body["error"].is_object() && body["id"].integer() == key;
    }

    // What a server gives us goes back in a header only if it cannot break out of one.
    static bool is_visible(std::string_view text) {
        return text.size() <= 1024 && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
    }

    void adopt_session(std::string id) {
        if (!id.empty() && is_visible(id)) offered_session_ = std::move(id);
    }

    gatewayd::Http& http_;
    const Endpoint& endpoint_;
    const gatewayd::Route& route_;
    std::size_t limit_;
    Receiver& receiver_;
    std::string version_, session_, offered_session_;
    bool offers_stream_ = true;
    std::string denial_;  // Why it last denied a request, if it has answered none since.
    bool heard_ = false;  // It has sent JSON-RPC, so its URL is right.
    std::int64_t last_notice_ = 0;
    std::map<std::int64_t, Exchange> exchanges_;
};

}  // namespace

std::unique_ptr<Transport> over_http(gatewayd::Http& http, const Endpoint& endpoint, std::size_t limit,
                                     Receiver& receiver) {
    return std::make_unique<Streamable>(http, endpoint, limit, receiver);
}

}  // namespace cordon::mcp
