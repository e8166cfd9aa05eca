#include "bridge/loopback/connection.hpp"

#include <array>
#include <charconv>
#include <utility>

#include "bridge/loopback/mcp_endpoint.hpp"
#include "bridge/loopback/model_list.hpp"
#include "bridge/loopback/routes.hpp"
#include "common/protocol/model_routes.hpp"

namespace cordon::bridge {
namespace {

using wire::Refusal;

constexpr Millis request_timeout{10'000};
// Closing with input unread resets the connection, which can lose the answer. So a refused client
// gets this long to stop sending.
constexpr Millis linger{1000};
// A body up to this size needs no room in the budget, so small calls never wait behind large ones.
constexpr std::size_t small_body = 64 << 10;
constexpr std::string_view json_type = "Content-Type: application/json\r\n";

}  // namespace

Connection::Connection(Fd socket, Shared& shared, SinkHosts* sink_hosts, std::function<void()> closed)
    : shared_(shared),
      gateway_(shared.gateway),
      sink_hosts_(sink_hosts),
      closed_(std::move(closed)),
      reader_(std::in_place, gateway_.terms().frame),
      socket_(std::move(socket), sink_hosts != nullptr ? &sink_hosts->tls : nullptr, [this] { advance(); }),
      timeout_([this] {
          if (state_ == State::closing) return close();
          refuse(Refusal::too_slow);
          advance();
      }) {
    socket_.read(true);
}

Millis Connection::idle_time(Millis time) const {
    return state_ == State::idle && socket_.backlog() == 0 ? time - last_active_ : Millis(0);
}

void Connection::advance() {
    last_active_ = now();
    // A client that does not read its answers gets no more of them.
    while ((state_ == State::idle || state_ == State::reading) && socket_.backlog() == 0 &&
           !waits_for_room()) {
        const std::size_t before = socket_.input().size();
        if (before > 0) read_request();
        if (socket_.input().size() == before) break;
    }
    if (state_ == State::closed) return;
    if (socket_.backlog() == 0) hold_stream(false);
    end_turn();
    if (state_ == State::closing) {
        socket_.input().clear();
        if (socket_.backlog() == 0 && !timeout_.active()) {
            socket_.finish();
            timeout_.start(linger);
        }
    }
    if (socket_.broken() || (socket_.ended() && socket_.backlog() == 0)) return close();
    socket_.read(!waits_for_room() && socket_.input().size() <= RequestReader::max_head);
}

// An answer keeps its turn until it has been read, so that the turns bound the memory of answers too.
void Connection::end_turn() {
    if ((state_ != State::idle && state_ != State::closing) || socket_.backlog() > 0) return;
    turn_.reset();
    sink_turn_.reset();
}

void Connection::read_request() {
    end_turn();
    const bool begins = std::exchange(state_, State::reading) == State::idle;
    const std::size_t before = socket_.input().size();
    // Only once the budget has room for it, since the length is the agent's word.
    if (room_) reader_->request.body.reserve(reader_->request.length.value_or(0));
    const auto refusal = reader_->read(socket_.input());
    const Request& request = reader_->request;
    if (begins && !request.complete) timeout_.start(request_timeout);
    // A conversation is sent again with every turn, so limits.calls and limits.tokens bound it instead.
    if (sink_hosts_ != nullptr || model_route_of(request.path) == nullptr)
        gateway_.charge(before - socket_.input().size());
    if (refusal) return refuse(*refusal);
    if (!request.has_head) return;
    if (const auto unfit = check(request)) return refuse(*unfit);
    if (request.complete) {
        timeout_.stop();
        // A client may have given up while it waited for room. Its call must not go out now.
        if (room_) socket_.read_now();
        if (room_ && socket_.ended()) return close();
        state_ = State::queued;
        take_turn();
    } else if (request.body.size() > small_body && !room_) {
        timeout_.stop();
        room_.emplace(shared_.room, request.length.value_or(gateway_.terms().frame), [this] {
            if (state_ == State::reading) timeout_.start(request_timeout);
            advance();
        });
        if (!waits_for_room()) timeout_.start(request_timeout);
    } else if (request.field("expect") == "100-continue" && !std::exchange(continued_, true)) {
        socket_.write({"HTTP/1.1 100 Continue\r\n\r\n"});
    }
}

std::optional<Refusal> Connection::check(const Request& request) {
    if (sink_hosts_ == nullptr) return check_head(request, gateway_.terms());
    destination_ = sink_hosts_->destination_of(request, socket_.is_secure());
    return destination_ ? check_head_for_sink_host(request, destination_->origin) : Refusal::unknown_host;
}

void Connection::take_turn() {
    const auto try_again = [this] {
        if (state_ != State::queued) return;
        socket_.read_now();
        if (socket_.ended()) return close();
        take_turn();
        advance();
    };
    const Request& request = reader_->request;
    if (!sink_turn_ && (destination_ || http_route_of(request, gateway_.terms())))
        sink_turn_.emplace(shared_.sink_turns, 1, try_again);
    if (sink_turn_ && !sink_turn_->is_granted()) return;
    if (!turn_) turn_.emplace(shared_.turns, 1, try_again);
    if (turn_->is_granted()) route(request);
}

void Connection::route(const Request& request) {
    if (destination_) {
        forward(wire::Kind::http_call, destination_->sink,
                request.method + ' ' + destination_->origin + request.target);
    } else if (model_route_of(request.path) != nullptr) {
        forward(wire::Kind::model_call, 0, request.target);
    } else if (const auto http = http_route_of(request, gateway_.terms())) {
        forward(wire::Kind::http_call, http->sink, request.method + ' ' + std::string(http->target));
    } else if (is_model_list(request.path)) {
        const ModelList list = list_models(request, gateway_.terms());
        respond(list.status, list.body);
    } else {
        route_mcp(request);
    }
}

void Connection::forward(wire::Kind kind, std::uint16_t detail, std::string head) {
    head += '\n';
    for (const auto& [name, value] : reader_->request.fields)
        head.append(name).append(": ").append(value).append("\n");
    if (head.size() >= wire::max_http_head) return refuse(Refusal::too_large);
    state_ = State::calling;
    call_ = gateway_.request(
        kind, detail, head + '\n', reader_->request.body,
        [this](const wire::Header& header, std::string_view message) { write_reply(header, message); });
    std::string().swap(reader_->request.body);  // The guard has it now.
}

void Connection::route_mcp(const Request& request) {
    McpAnswer answer = answer_mcp(request, gateway_.terms());
    if (answer.elicited && !shared_.mcp.take_answer(answer.id.string(), std::move(*answer.elicited)))
        return refuse(Refusal::bad_request);
    if (answer.refusal) gateway_.audit(*answer.refusal);
    if (!answer.needs_guard()) return respond(answer.status, answer.body, {}, {}, answer.headers);

    state_ = State::calling;
    std::string().swap(reader_->request.body);
    McpExchange::Writer writer{
        .whole =
            [this](std::string_view headers, std::string_view before, std::string_view body,
                   std::string_view after) {
                respond(200, before, body, after, headers);
                advance();
            },
        .event = [this](std::string_view event, bool last) { write_event(event, last); }};
    // It may end at once, and the next request then takes its place.
    const auto exchange =
        std::make_shared<McpExchange>(gateway_, shared_.mcp, std::move(answer), std::move(writer));
    exchange_ = exchange;
    exchange->start();
}

void Connection::write_event(std::string_view event, bool last) {
    if (state_ == State::calling) {
        write_reply({.detail = 200, .kind = wire::Kind::stream_head},
                    "Content-Type: text/event-stream\r\nCache-Control: no-cache\r\n\r\n");
    }
    if (state_ == State::streaming) write_reply({.kind = wire::Kind::chunk}, event);
    if (state_ == State::streaming && last) write_reply({.detail = 1, .kind = wire::Kind::stream_end}, {});
}

void Connection::write_reply(const wire::Header& header, std::string_view message) {
    if (header.kind == wire::Kind::reply) {
        const std::size_t headers_size = message.starts_with("\r\n") ? 0 : message.find("\r\n\r\n") + 2;
        const std::string_view body = message.substr(headers_size + 2);
        socket_.write({head_of(header.detail, message.substr(0, headers_size), body.size()),
                       reader_->request.method == "HEAD" ? "" : body});
        end_response();
    } else if (header.kind == wire::Kind::stream_head) {
        state_ = State::streaming;
        chunked_ = !message.starts_with("content-length: ");
        socket_.write({head_of(header.detail, message.substr(0, message.size() - 2), std::nullopt)});
    } else if (header.kind == wire::Kind::chunk) {
        if (chunked_) {
            std::array<char, 16> size{};
            const char* size_end = std::to_chars(size.begin(), size.end(), message.size(), 16).ptr;
            socket_.write({{size.data(), size_end}, "\r\n", message, "\r\n"});
        } else {
            socket_.write({message});
        }
        if (socket_.backlog() > wire::stream_window) hold_stream(true);
    } else if (header.detail == 1) {
        if (chunked_) socket_.write({"0\r\n\r\n"});
        end_response();
    } else {
        state_ = State::closing;  // Without its last chunk, a cut stream never looks complete.
    }
    advance();
}

// The guard's socket is never paused, as it carries every call. The guard pauses this stream's source.
void Connection::hold_stream(bool held) {
    if (std::exchange(held_, held) != held) gateway_.hold(call_, held);
}

void Connection::refuse(Refusal refusal) {
    timeout_.stop();
    if (refusal != Refusal::unknown_host) gateway_.audit(refusal);  // That one has a row for each host.
    reader_->request.keep_alive = false;
    respond(status_of(refusal), sink_hosts_ != nullptr ? refusal_body_for_sink_host(refusal)
                                                       : refusal_body(reader_->request, refusal));
}

// Without a length, the body follows as a stream.
std::string Connection::head_of(int status, std::string_view headers, std::optional<std::size_t> length) {
    // A connection keeps the buffers of its largest answer, so only so many of those may stay open.
    const bool is_large = !length || *length > small_body;
    if (is_large && shared_.connections > wire::max_connections) reader_->request.keep_alive = false;
    std::string head = "HTTP/1.1 " + std::to_string(status) + (status < 400 ? " OK\r\n" : " Error\r\n");
    head += headers;
    // The answer to a HEAD tells the size of what a GET would give, which only a sink knows.
    if (length && reader_->request.method != "HEAD")
        head += "Content-Length: " + std::to_string(*length) + "\r\n";
    if (!length && chunked_) head += "Transfer-Encoding: chunked\r\n";
    if (status == 403) head += "x-should-retry: false\r\n";
    if (!reader_->request.keep_alive) head += "Connection: close\r\n";
    return head + "\r\n";
}

void Connection::respond(int status, std::string_view before, std::string_view body, std::string_view after,
                         std::string_view more_headers) {
    const std::string headers =
        std::string(json_type).append(more_headers) + (status == 405 ? "Allow: POST\r\n" : "");
    const std::string head = head_of(status, headers, before.size() + body.size() + after.size());
    if (reader_->request.method == "HEAD") before = {};
    socket_.write({head, before, body, after});
    end_response();
}

void Connection::end_response() {
    state_ = reader_->request.keep_alive ? State::idle : State::closing;
    reader_.emplace(gateway_.terms().frame);
    destination_.reset();
    room_.reset();
    continued_ = false;
}

void Connection::close() {
    if (std::exchange(state_, State::closed) == State::closed) return;
    gateway_.cancel(call_);
    if (exchange_) exchange_->cancel();
    room_.reset();
    turn_.reset();
    sink_turn_.reset();
    socket_.read(false);
    timeout_.stop();
    defer(closed_);
}

}  // namespace cordon::bridge
