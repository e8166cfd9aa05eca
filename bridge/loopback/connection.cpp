#include "bridge/loopback/connection.hpp"

#include <sys/socket.h>

#include <charconv>

#include "bridge/loopback/mcp_endpoint.hpp"
#include "bridge/loopback/routes.hpp"

namespace cordon::bridge {
namespace {

using wire::Refusal;

constexpr Millis request_timeout{10'000};
// Closing with input unread resets the connection, which can lose the answer. So a refused client
// gets this long to stop sending.
constexpr Millis linger{1000};
constexpr std::size_t quick_body = 64 << 10;

}  // namespace

Connection::Connection(Fd socket, Gateway& gateway, bool surplus, std::function<void()> closed)
    : gateway_(gateway),
      surplus_(surplus),
      closed_(std::move(closed)),
      reader_(std::in_place, gateway.terms().frame),
      socket_(std::move(socket), [this] { advance(); }),
      timeout_([this] {
          if (state_ == State::closing) return close();
          refuse(surplus_ ? Refusal::too_many_connections : Refusal::too_slow);
          advance();
      }) {
    socket_.read(true);
    if (surplus_) timeout_.start(linger);
}

void Connection::advance() {
    // A client that does not read its answers gets no more of them.
    while ((state_ == State::idle || state_ == State::reading) && socket_.backlog() == 0) {
        const std::size_t before = socket_.input.size();
        if (before > 0) read_request();
        if (socket_.input.size() == before) break;
    }
    if (state_ == State::closed) return;
    if (state_ == State::closing) {
        socket_.input.clear();
        if (socket_.backlog() == 0 && !timeout_.active()) {
            ::shutdown(socket_.fd(), SHUT_WR);
            timeout_.start(linger);
        }
    }
    if (socket_.broken() || (socket_.ended() && socket_.backlog() == 0)) return close();
    socket_.read(socket_.input.size() <= RequestReader::max_head);
}

void Connection::read_request() {
    if (std::exchange(state_, State::reading) == State::idle && !surplus_) timeout_.start(request_timeout);
    const std::size_t before = socket_.input.size();
    const auto refusal = reader_->read(socket_.input);
    gateway_.charge(before - socket_.input.size());
    const Request& request = reader_->request;
    if (refusal) return refuse(*refusal);
    if (!request.has_head) return;
    if (surplus_) return refuse(Refusal::too_many_connections);
    if (const auto unfit = check_head(request)) return refuse(*unfit);
    if (request.complete) {
        timeout_.stop();
        request.body.size() > quick_body ? route_later() : route(request);
    } else if (request.field("expect") == "100-continue" && !std::exchange(continued_, true)) {
        socket_.write({"HTTP/1.1 100 Continue\r\n\r\n"});
    }
}

// Every connection can complete a large body in the same turn, and parsing them all would outlast the lease.
// `this` stays alive, as `close` defers its end behind this.
void Connection::route_later() {
    state_ = State::calling;
    defer([this] {
        if (state_ == State::closed) return;
        route(reader_->request);
        advance();
    });
}

void Connection::route(const Request& request) {
    if (const auto api = api_of(request.path)) {
        const std::string beta(request.field("anthropic-beta").substr(0, wire::max_beta_header));
        return call(wire::Kind::model_call, static_cast<std::uint16_t>(*api), beta + '\n' + request.body,
                    [this](const wire::Header& header, std::string_view body) { relay_model(header, body); });
    }
    McpAnswer answer = answer_mcp(request, gateway_.terms());
    if (answer.refusal) gateway_.audit(*answer.refusal);
    if (!answer.tool) return respond(answer.status, answer.body);
    call(wire::Kind::mcp_call, *answer.tool, answer.arguments,
         [this, opening = std::move(answer.body)](const wire::Header&, std::string_view result) {
             respond(200, opening, result.substr(1), "}");
             advance();
         });
}

void Connection::call(wire::Kind kind, std::uint16_t detail, std::string_view body,
                      Gateway::Handler handler) {
    state_ = State::calling;
    call_ = gateway_.request(kind, detail, body, std::move(handler));
}

void Connection::relay_model(const wire::Header& header, std::string_view body) {
    if (header.kind == wire::Kind::reply) {
        respond(header.detail, body);
    } else if (header.kind == wire::Kind::chunk) {
        // gatewayd's socket is never paused, so a client this far behind is cut off instead.
        if (socket_.backlog() > gateway_.terms().frame) return close();
        const bool first = std::exchange(state_, State::streaming) == State::calling;
        std::array<char, 16> size{};
        const char* size_end = std::to_chars(size.begin(), size.end(), body.size(), 16).ptr;
        socket_.write(
            {first ? "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-cache\r\n"
                     "Transfer-Encoding: chunked\r\n\r\n"
                   : "",
             {size.data(), size_end},
             "\r\n",
             body,
             "\r\n"});
    } else if (header.detail == 1) {
        socket_.write({"0\r\n\r\n"});
        end_response();
    } else {
        state_ = State::closing;  // Without its last chunk, a cut stream never looks complete.
    }
    advance();
}

void Connection::refuse(Refusal refusal) {
    timeout_.stop();
    gateway_.audit(refusal);
    reader_->request.keep_alive = false;
    respond(status_of(refusal), refusal_body(reader_->request, refusal));
}

void Connection::respond(int status, std::string_view before, std::string_view body, std::string_view after) {
    const Request& request = reader_->request;
    const std::string head = "HTTP/1.1 " + std::to_string(status) + (status < 300 ? " OK" : " Error") +
                             "\r\nContent-Type: application/json\r\nContent-Length: " +
                             std::to_string(before.size() + body.size() + after.size()) +
                             (status == 405 ? "\r\nAllow: POST" : "") +
                             (status == 403 ? "\r\nx-should-retry: false" : "") +
                             (request.keep_alive ? "" : "\r\nConnection: close") + "\r\n\r\n";
    if (request.method == "HEAD") before = {};
    socket_.write({head, before, body, after});
    end_response();
}

void Connection::end_response() {
    state_ = reader_->request.keep_alive ? State::idle : State::closing;
    reader_.emplace(gateway_.terms().frame);
    continued_ = false;
}

void Connection::close() {
    if (std::exchange(state_, State::closed) == State::closed) return;
    gateway_.cancel(call_);
    socket_.read(false);
    timeout_.stop();
    defer(closed_);
}

}  // namespace cordon::bridge
