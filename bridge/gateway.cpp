#include "bridge/gateway.hpp"

#include "bridge/heartbeat.hpp"

namespace cordon::bridge {

using wire::Kind;

Gateway::Gateway() : socket_(Fd(bridge_slot::gatewayd), [this] { receive(); }), pinger_([this] { ping(); }) {
    socket_.read(true);
}

std::uint32_t Gateway::request(Kind kind, std::uint16_t detail, std::string_view body, Handler handler) {
    waiting_[++last_id_] = std::move(handler);
    send(kind, last_id_, detail, body);
    return last_id_;
}

void Gateway::cancel(std::uint32_t id) {
    if (waiting_.erase(id) != 0) send(Kind::cancel, id, 0);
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
    while (const auto header = wire::peek(input.view())) {
        const auto body = wire::body(*header, input.view());
        if (!body) break;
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
    if (found == waiting_.end()) return;  // A pong, or the answer to a cancelled call.
    // A handler may cancel its own call, so it runs from a copy.
    const Handler handler = found->second;
    if (header.kind != Kind::chunk) waiting_.erase(found);
    handler(header, body);
}

void Gateway::welcome(std::string_view body) {
    const auto parsed = json::parse(body, json::max_depth * 2);
    if (!parsed) end_run(Ending::gateway_lost);
    const json::Value& given = *parsed;
    const auto size = [&given](const char* key) {
        return static_cast<std::size_t>(given[key].integer().value_or(0));
    };
    terms_ = {.text = given["text"].is_true(),
              .frame = size("frame"),
              .output = size("output"),
              .errors = size("errors"),
              .result = given["result"].is_true(),
              .definitions = json::dump(given["definitions"])};
    for (const json::Value& alias : given["aliases"].array()) {
        terms_.tools.emplace(alias.string(), static_cast<std::uint16_t>(terms_.tools.size()));
    }
    pinger_.start(pulse_interval, pulse_interval);
}

void Gateway::ping() {
    if (now() - last_heard_ >= gateway_timeout) {
        // Our own loop may have been the slow one.
        socket_.read_now();
        receive();
        if (now() - last_heard_ >= gateway_timeout) end_run(Ending::gateway_silent);
    }
    send(Kind::ping, 0, 0);
}

}  // namespace cordon::bridge
