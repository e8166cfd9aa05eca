#include "bridge/gateway.hpp"

#include "bridge/heartbeat.hpp"

namespace cordon::bridge {

using wire::Kind;

Gateway::Gateway()
    : socket_(Fd(bridge_slot::gatewayd), [this] { receive(); }), pulse_check_([this] { check_pulse(); }) {
    socket_.read(true);
}

std::uint32_t Gateway::request(Kind kind, std::uint16_t detail, std::string_view body, Handler handler) {
    return request(kind, detail, {}, body, std::move(handler));
}

std::uint32_t Gateway::request(Kind kind, std::uint16_t detail, std::string_view head, std::string_view body,
                               Handler handler) {
    waiting_[++last_id_] = std::move(handler);
    socket_.write({wire::header(kind, last_id_, head.size() + body.size(), detail).bytes(), head, body});
    return last_id_;
}

void Gateway::cancel(std::uint32_t id) {
    if (waiting_.erase(id) != 0) send(Kind::cancel, id, 0);
}

void Gateway::hold(std::uint32_t id, bool held) {
    send(Kind::hold, id, held ? 1 : 0);
}

void Gateway::send_piece(std::uint32_t id, std::string_view piece) {
    send(Kind::piece, id, 0, piece);
}

void Gateway::audit(wire::Refusal refusal) {
    send(Kind::refusal, 0, static_cast<std::uint16_t>(refusal));
}

void Gateway::charge(std::size_t bytes) {
    charged_ += bytes;
    if (charged_ > terms_.output) end_run(Ending::output_limit);
}

void Gateway::send(Kind kind, std::uint32_t id, std::uint16_t detail, std::string_view body) {
    socket_.write({wire::header(kind, id, body.size(), detail).bytes(), body});
}

void Gateway::receive() {
    Buffer& input = socket_.input;
    const bool heard = input.size() > unread_;
    while (const auto header = framing::peek<wire::Header>(input.view())) {
        const auto body = framing::body(*header, input.view());
        if (!body) {
            socket_.expect(sizeof *header + header->size);
            break;
        }
        deliver(*header, *body);
        input.consume(sizeof *header + body->size());
    }
    unread_ = input.size();
    if (heard) last_heard_ = now();
    if (socket_.ended()) end_run(Ending::gateway_lost);
}

void Gateway::deliver(const wire::Header& header, std::string_view body) {
    if (header.kind == Kind::welcome) return welcome(body);
    if (header.kind == Kind::input) return on_input(body);
    const auto found = waiting_.find(header.id);
    if (found == waiting_.end()) return;  // A pulse, or the answer to a cancelled call.
    // A handler may cancel its own call, so it runs from a copy.
    const Handler handler = found->second;
    if (header.kind == Kind::reply || header.kind == Kind::stream_end) waiting_.erase(found);
    handler(header, body);
}

void Gateway::welcome(std::string_view body) {
    const auto parsed = json::parse(body, json::max_depth * 2);
    if (!parsed) end_run(Ending::gateway_lost);
    const json::Value& given = *parsed;
    const auto size = [&given](const char* key) {
        return static_cast<std::size_t>(given[key].integer().value_or(0));
    };
    terms_ = {.protocol = static_cast<Protocol>(size("protocol")),
              .frame = size("frame"),
              .output = size("output"),
              .stderr_bytes = size("stderr"),
              .result = given["result"].is_true(),
              .stream_result = given["stream"].is_true(),
              .has_instructions = given["instructions"].is_true(),
              .models = given["models"].array(),
              .mirrors = given["mirrors"].array()};
    for (const json::Value& offer : given["offers"].array())
        terms_.offers.push_back(static_cast<mcp::Offer>(offer.integer().value_or(0)));
    for (const json::Value& alias : given["http"].array()) {
        terms_.http.emplace(alias.string(), static_cast<std::uint16_t>(terms_.http.size()));
    }
    for (const json::Value& alias : given["aliases"].array()) {
        terms_.tools.emplace(alias.string(), static_cast<std::uint16_t>(terms_.tools.size()));
    }
    pulse_check_.start(pulse_interval, pulse_interval);
}

void Gateway::check_pulse() {
    if (now() - last_heard_ >= gateway_timeout) {
        // Our own loop may have been the slow one.
        socket_.read_now();
        receive();
        if (now() - last_heard_ >= gateway_timeout) end_run(Ending::gateway_silent);
    }
}

}  // namespace cordon::bridge
