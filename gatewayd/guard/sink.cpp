#include "gatewayd/guard/sink.hpp"

#include "gatewayd/guard/call.hpp"

namespace cordon::gatewayd {

std::size_t Request::size() const {
    std::size_t total = target.size() + body.size();
    for (const auto& [name, value] : headers) total += name.size() + value.string().size();
    return total;
}

std::string Request::digest() const {
    // The JSON ends where the body starts, so no two requests give the same bytes.
    return audit::KeyedDigest().add(json::dump(json::Array{target, headers})).add(body).hex();
}

std::optional<json::Value> Sink::arguments(const Request& request, const json::Wanted& wanted) const {
    auto parsed = json::parse(request.body, {.values = max_values, .wanted = wanted});
    if (!parsed) return std::nullopt;
    return std::move(*parsed);
}

json::Value Sink::shown(const Request& request) const {
    if (auto whole = json::parse(request.body, {.levels = 0})) return std::move(*whole);
    return json::Object{{"text", json::mended(request.body)}};
}

const Request& Ticket::request() const {
    static const Request none;
    const auto call = call_.lock();
    return call ? call->request() : none;
}

hidden::Hider* Ticket::hider() const {
    const auto call = call_.lock();
    return call ? call->hider_.get() : nullptr;
}

void Ticket::answer(const Response& response, std::optional<Reason> failure) const {
    if (const auto call = call_.lock()) call->answer(response, failure);
}

bool Ticket::open(const Response& head) const {
    const auto call = call_.lock();
    return call && call->open_stream(head);
}

bool Ticket::pass(std::string_view chunk) const {
    const auto call = call_.lock();
    return call && call->pass(chunk);
}

void Ticket::close(std::string_view last, std::optional<Reason> failure) const {
    if (const auto call = call_.lock()) call->close_stream(last, failure);
}

void Ticket::want_piece() const {
    const auto call = call_.lock();
    if (!call || !call->is_out()) return;
    call->wants_piece_ = true;
    call->caller_({.kind = wire::Kind::more});
}

std::string Ticket::expand(std::string_view piece) const {
    const auto call = call_.lock();
    return call ? call->expand(piece) : "";
}

bool Ticket::extend(std::string_view piece) const {
    const auto call = call_.lock();
    return call && call->extend(piece);
}

void Ticket::delivered(std::string_view receipt) const {
    if (const auto call = call_.lock()) call->delivered(receipt);
}

void Ticket::fail(Reason why) const {
    if (const auto call = call_.lock()) call->fail(why);
}

}  // namespace cordon::gatewayd
