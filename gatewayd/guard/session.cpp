// Which messages the bridge may send, their limits, and the way back. session_requests.cpp handles each.
#include "gatewayd/guard/session.hpp"

#include <sys/socket.h>

#include "common/sys/pace.hpp"
#include "gatewayd/guard/hidden/definitions.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {

using wire::Kind;

// Before admission the bridge may send nothing. After it, these.
const Session::Permit* Session::permit_for(Kind kind) {
    static constexpr Permit permits[] = {
        {Kind::frame_call, Size::arguments, true, &Session::on_frame_call},
        {Kind::mcp_call, Size::arguments, true, &Session::on_mcp_call},
        {Kind::model_call, Size::model_request, true, &Session::on_model_call},
        {Kind::http_call, Size::http_request, true, &Session::on_http_call},
        {Kind::refusal, Size::empty, true, &Session::on_refusal},
        {Kind::text, Size::collected, false, &Session::on_text},
        {Kind::stderr_piece, Size::stderr_piece, false, &Session::on_stderr},
        {Kind::outflow, Size::empty, false, &Session::on_outflow},
        {Kind::piece, Size::piece, false, &Session::on_piece},
        {Kind::catalog, Size::empty, false, &Session::on_catalog},
        {Kind::cancel, Size::empty, false, &Session::on_cancel},
        {Kind::hold, Size::empty, false, &Session::on_hold},
    };
    const Permit* found = std::ranges::find(permits, kind, &Permit::kind);
    return found != std::end(permits) ? found : nullptr;
}

Session::Session(const Plan& plan, Guard& guard, audit::Log& log, Http& http, std::function<void(Ending)> end)
    : plan_(plan),
      guard_(guard),
      end_(std::move(end)),
      tools_(plan, log, http),
      models_(guard, http, outlets_),
      http_sinks_(plan, http),
      outlets_(plan, log),
      stderr_pause_([this] { forward(stderr_id_, {Kind::reply}); }),
      pulse_([this] { pulse(); }),
      bridge_(Fd(gatewayd_slot::bridge), [this] { receive(); }) {}

void Session::attach_screen() {
    if (plan_.protocol != Protocol::terminal) return;
    ScreenLink& screen = screen_.emplace(plan_.terminal.value(), end_);
    guard_.on_waiting = [&screen](std::size_t calls) { screen.show_waiting(calls); };
    guard_.on_unsaved = [&screen](bool unsaved) { screen.show_unsaved(unsaved); };
}

// Tells the bridge the run's limits and the names of its sinks. A server's only words in this message name
// the arguments that headers mirror, and the bridge only compares those. The agent gets a server's words when
// it asks, and the run then counts as untrusted.
void Session::welcome() {
    listing_ = json::dump(hidden::with_handles(plan_, tools_.catalog().listing()));
    prompts_ = json::dump(tools_.catalog().listing(mcp::Offer::prompt));
    json::Array aliases;
    json::Array mirrors;
    json::Array offers;
    for (std::size_t i = 0; i < plan_.tools.size(); ++i) {
        aliases.emplace_back(plan_.tools[i].sink.alias);
        offers.emplace_back(std::to_underlying(plan_.tools[i].offer));
        mirrors.push_back(mcp::mirrored_part(tools_.catalog().definition(i)["inputSchema"]));
    }
    for (const SinkPlan* own : plan_.own_tools()) {
        aliases.emplace_back(own->alias);
        mirrors.emplace_back();
    }
    json::Array http;
    for (const HttpSink& each : plan_.http) http.emplace_back(each.sink.alias);
    const std::string terms =
        json::dump(json::Object{{"protocol", std::to_underlying(plan_.protocol)},
                                {"frame", plan_.limits.frame},
                                {"output", plan_.limits.output},
                                {"stderr", plan_.limits.stderr_bytes},
                                {"result", plan_.result.has_value()},
                                {"stream", plan_.stream_result},
                                {"instructions", !tools_.instructions_for_agent().empty()},
                                {"models", models_.offered()},
                                {"aliases", aliases},
                                {"mirrors", mirrors},
                                {"offers", offers},
                                {"http", http}});
    send(0, {.kind = Kind::welcome, .body = terms});
    bridge_.read(true);
    pulse_.start(pulse_interval, pulse_interval);
    set_pace([this] { pulse(); });
}

void Session::admit(std::string_view input) {
    phase_ = Phase::admitted;
    send(0, {.kind = Kind::input, .body = input});
}

void Session::close() {
    if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
    for (const auto& [id, entry] : std::exchange(open_, {})) {
        if (const auto call = entry.call.lock()) call->abort(Reason::interrupted);
    }
    if (screen_) screen_->close();
    outlets_.finish();
    pulse_.stop();
    set_pace({});
    bridge_.read(false);
    ::shutdown(bridge_.fd(), SHUT_WR);
}

// The bridge's EOF needs no answer here: the watcher and the inspector both see it, and say why.
void Session::receive() {
    if (bridge_.backlog() == 0) set_congested(false);
    // A bridge that does not read would make the guard hold every answer, and a window of every stream.
    const std::size_t most_unread =
        plan_.limits.input + 2 * wire::max_connections * (plan_.limits.frame + wire::stream_window);
    Buffer& input = bridge_.input;
    while (phase_ != Phase::closed) {
        pace();
        const auto header = framing::peek<wire::Header>(input.view());
        if (!header) return;
        const Permit* permit = permit_for(header->kind);
        const bool is_deaf = bridge_.backlog() > most_unread;
        if (phase_ != Phase::admitted || permit == nullptr || is_deaf) return end_(Ending::bad_message);
        // From the header alone, so that nothing oversized is ever buffered.
        if (const Ending why = check_size(permit->size, header->size); why != Ending::running)
            return end_(why);
        const auto body = framing::body(*header, input.view());
        if (!body) return bridge_.expect(sizeof *header + header->size);
        if (permit->is_call && ++calls_ > plan_.limits.calls) return end_(Ending::call_limit);
        if (const Ending why = (this->*permit->handle)(*header, *body); why != Ending::running)
            return end_(why);
        input.consume(sizeof *header + body->size());
    }
}

Ending Session::check_size(Size rule, std::size_t size) const {
    const Limits& limits = plan_.limits;
    const auto within = [](std::uint64_t amount, std::uint64_t most, Ending otherwise) {
        return amount <= most ? Ending::running : otherwise;
    };
    switch (rule) {
        case Size::empty: return within(size, 0, Ending::bad_message);
        case Size::piece: return within(size, wire::max_piece, Ending::bad_message);
        case Size::model_request:
        case Size::http_request: return within(size, limits.frame + wire::max_http_head, Ending::frame_limit);
        case Size::stderr_piece:
            return within(stderr_bytes_ + size, limits.stderr_bytes, Ending::stderr_limit);
        case Size::arguments:
            if (size > limits.frame) return Ending::frame_limit;
            return within(output_bytes_ + size, limits.output, Ending::output_limit);
        case Size::collected:
            if (size > wire::max_collected) return Ending::output_limit;
            return within(output_bytes_ + size, limits.output, Ending::output_limit);
    }
    return Ending::bad_message;
}

// Without a `caller`, what the call says goes to the bridge as it is.
Ending Session::open(const wire::Header& header, Routed routed, Caller caller) {
    // Beside one call for each connection there is a frame or an outflow, and a piece of stderr.
    constexpr std::size_t most_calls = wire::max_connections + 2;
    // An honest bridge keeps within the budget as it reads. It may then replace each byte that is not UTF-8
    // with the three of U+FFFD, so the guard allows four times the budget.
    std::size_t held = 0;
    for (const auto& [id, entry] : open_) held += entry.size;
    const bool over_budget = held > 4 * wire::request_budget(plan_.limits.frame);
    if (open_.contains(header.id) || open_.size() >= most_calls || over_budget) return Ending::bad_message;

    if (!routed) {
        const auto& [why, response] = routed.error();
        if (const Refusal* refusal = std::get_if<Refusal>(&why)) guard_.deny(*refusal);
        if (const std::string_view* word = std::get_if<std::string_view>(&why)) guard_.note_refusal(*word);
        send(header.id, {Kind::reply, response.status, response.headers, response.body});
        return Ending::running;
    }
    if (!caller) caller = [this, id = header.id](const Message& message) { forward(id, message); };
    const auto call = guard_.open(std::move(routed->sink), std::move(routed->request), std::move(caller));
    open_.emplace(header.id, OpenCall{call, header.kind, header.kind == Kind::text ? 0 : header.size});
    call->start();
    return Ending::running;
}

bool Session::is_open(Kind kind) const {
    return std::ranges::any_of(open_, [kind](const auto& entry) { return entry.second.kind == kind; });
}

void Session::forward(std::uint32_t id, Message message) {
    const auto found = open_.find(id);
    if (found == open_.end()) return;
    // A frame's reply has no length to announce, so the bridge can pass each piece on as it comes.
    constexpr std::size_t piece = 64 << 10;
    while (found->second.kind == Kind::frame_call && message.body.size() > piece) {
        send(id, {.kind = Kind::chunk, .body = message.body.substr(0, piece)});
        message.body.remove_prefix(piece);
    }
    send(id, message);
    if (message.is_last()) {
        open_.erase(found);
    } else if (bridge_.backlog() > wire::stream_window) {
        set_congested(true);
    }
}

void Session::set_congested(bool congested) {
    if (!congested && !congested_) return;
    congested_ = congested;
    for (const auto& [id, entry] : open_) {
        if (const auto call = entry.call.lock()) call->hold(congested_ || entry.agent_behind);
    }
}

// Any byte shows the bridge that the guard is alive.
void Session::pulse() {
    if (bridge_.backlog() > 0) return bridge_.write_now();
    send(0, {Kind::pulse});
}

void Session::send(std::uint32_t id, const Message& message) {
    if (phase_ == Phase::closed) return;
    const bool is_http =
        message.detail != 0 && (message.kind == Kind::reply || message.kind == Kind::stream_head);
    const std::string_view separator = is_http ? "\r\n" : "";
    const std::size_t size = message.headers.size() + separator.size() + message.body.size();
    const wire::Header header = wire::header(message.kind, id, size, message.detail);
    bridge_.write({header.bytes(), message.headers, separator, message.body});
}

}  // namespace cordon::gatewayd
