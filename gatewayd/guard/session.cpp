#include "gatewayd/guard/session.hpp"

#include <sys/socket.h>

namespace cordon::gatewayd {

using wire::Kind;

namespace {

constexpr Ending go_on = Ending::running;
constexpr std::size_t reply_piece = 64 << 10;
constexpr std::size_t prompt_error_pieces = 16, full_error_piece = 64 << 10;
constexpr Millis errors_gap{20};

}  // namespace

Session::Session(const Plan& plan, Guard& guard, audit::Log& log, Http& http, std::function<void(Ending)> end)
    : plan_(plan),
      guard_(guard),
      end_(std::move(end)),
      tools_(plan, guard, log, http,
             [this](std::uint32_t id, std::string_view body) { send_reply(id, body); }),
      models_(plan, guard, http, [this](auto... message) { send(message...); }),
      result_(gatewayd_slot::result),
      errors_(STDERR_FILENO),
      status_(plan.run, log),
      errors_pause_([this] { ask_for_errors(); }),
      bridge_(Fd(gatewayd_slot::bridge), [this] { receive(); }) {}

void Session::welcome() {
    json::Array aliases;
    for (const Tool& tool : plan_.tools) aliases.emplace_back(tool.sink.alias);
    send(Kind::welcome, 0, 0,
         json::dump(json::Object{{"text", plan_.protocol == Protocol::text},
                                 {"frame", plan_.limits.frame},
                                 {"output", plan_.limits.output},
                                 {"errors", plan_.limits.errors},
                                 {"result", plan_.result.has_value()},
                                 {"aliases", aliases},
                                 {"definitions", tools_.catalog().listing()}}));
    bridge_.read(true);
}

void Session::admit(std::string_view input) {
    admitted_ = true;
    send(Kind::input, 0, 0, input);
}

void Session::close() {
    closed_ = true;
    status_.stop();
    result_.end_line();
    errors_.end_line();
    bridge_.read(false);
    ::shutdown(bridge_.fd(), SHUT_WR);
}

// The bridge's EOF needs no answer here: the watcher and the inspector both see it, and say why.
void Session::receive() {
    Buffer& input = bridge_.input;
    // A ping can be queued behind seconds of large requests, and busy is not silent.
    if (admitted_ && now() - last_sent_ > 2 * pulse_interval) pong();
    while (const auto header = closed_ ? std::nullopt : wire::peek(input.view())) {
        if (const Ending why = check(*header); why != go_on) return end_(why);
        const auto body = wire::body(*header, input.view());
        if (!body) return;
        if (const Ending why = handle(*header, *body); why != go_on) return end_(why);
        input.consume(sizeof *header + body->size());
    }
}

// From the header alone, so that nothing oversized is ever buffered.
Ending Session::check(const wire::Header& header) const {
    const Limits& limits = plan_.limits;
    if (!admitted_ && header.kind != Kind::ping) return Ending::bad_message;
    // A bridge that does not read would make gatewayd hold every answer.
    if (bridge_.backlog() > limits.input + 2 * wire::max_connections * limits.frame)
        return Ending::bad_message;
    switch (header.kind) {
        case Kind::ping:
        case Kind::cancel:
        case Kind::refusal: return header.size == 0 ? go_on : Ending::bad_message;
        case Kind::errors: return error_bytes_ + header.size <= limits.errors ? go_on : Ending::stderr_limit;
        case Kind::model_call:
        case Kind::frame_call:
        case Kind::mcp_call:
            if (header.size >
                limits.frame + (header.kind == Kind::model_call ? wire::max_beta_header + 1 : 0)) {
                return Ending::frame_limit;
            }
            [[fallthrough]];
        case Kind::text: return output_bytes_ + header.size <= limits.output ? go_on : Ending::output_limit;
        default: return Ending::bad_message;
    }
}

Ending Session::handle(const wire::Header& header, std::string_view body) {
    if (header.kind == Kind::ping) {
        pong();
    } else if (header.kind == Kind::cancel) {
        tools_.cancel(header.id);
        models_.cancel(header.id);
    } else if (header.kind == Kind::errors) {
        if (errors_id_) return Ending::bad_message;
        error_bytes_ += body.size();
        write_errors(header.id, body);
    } else if (header.kind == Kind::text) {
        if (plan_.protocol != Protocol::text || writing_result_) return Ending::bad_message;
        output_bytes_ += body.size();
        write_result(header.id, json::Object{{"text", plan_.policy_files ? body : ""}}, std::string(body));
    } else {
        if (++calls_ > plan_.limits.calls) return Ending::call_limit;
        output_bytes_ += body.size();
        return call(header, body);
    }
    return go_on;
}

Ending Session::call(const wire::Header& header, std::string_view body) {
    const auto good = [](bool condition) { return condition ? go_on : Ending::bad_message; };
    if (header.kind == Kind::refusal) {
        if (header.detail < wire::refusal_words.size())
            guard_.note_refusal(wire::refusal_words.at(header.detail));
        return good(header.detail < wire::refusal_words.size());
    }
    // One for each connection, and one frame.
    if (tools_.open_calls() + models_.open_calls() > wire::max_connections) return Ending::bad_message;
    if (header.kind == Kind::model_call) {
        const std::size_t split = body.find('\n');
        return good(header.detail < api_names.size() && split <= wire::max_beta_header &&
                    models_.call(header.id, static_cast<Api>(header.detail), body.substr(0, split),
                                 body.substr(split + 1)));
    }

    const bool frame = header.kind == Kind::frame_call;
    auto arguments = json::parse(body);
    if (!arguments || !arguments->is_object() || (frame && plan_.protocol == Protocol::text))
        return Ending::bad_message;
    if (frame && header.detail == wire::result_index && plan_.result && !writing_result_) {
        write_result(header.id, *arguments, json::dump(*arguments) + '\n');
        return go_on;
    }
    if (frame) frame_call_ = header.id;
    return good(
        header.detail < plan_.tools.size() &&
        tools_.call(header.id, frame ? Shape::frame : Shape::mcp, header.detail, std::move(*arguments)));
}

void Session::write_result(std::uint32_t id, const json::Value& arguments, std::string bytes) {
    const auto answer = [this, id](Reason why) {
        if (plan_.protocol == Protocol::text && !why.empty()) return end_(Ending::result_denied);
        writing_result_ = plan_.protocol == Protocol::text;  // A text agent has one result.
        send(Kind::reply, id, 0,
             why.empty() ? result_reply(Shape::frame, {}) : denial_reply(Shape::frame, why));
    };
    writing_result_ = true;
    if (!plan_.result) {
        // A text agent without a result sink: only output that it did write is a denial.
        if (!bytes.empty()) guard_.deny(nullptr, reason::sink_ceiling, "no [result] is configured");
        return answer(bytes.empty() ? Reason{} : reason::sink_ceiling);
    }
    const auto ticket = guard_.authorize(*plan_.result, "stdout", arguments, bytes);
    if (!ticket) return answer(ticket.error());
    status_.stop();  // Whoever reads stdout may print to the terminal at any time from now on.
    result_.write(std::move(bytes), [this, answer, ticket = *ticket](bool written) {
        // It has left, whether or not its second row can be written.
        guard_.settle(ticket, written ? Reason{} : reason::upstream_error);
        written ? answer({}) : end_(Ending::output_failed);
    });
}

void Session::write_errors(std::uint32_t id, std::string_view bytes) {
    if (!plan_.errors || errors_shut_ || bytes.empty()) return send(Kind::reply, id);
    errors_id_ = id;
    // Each piece costs audit rows. The bridge may not send the next before this reply, so delaying the reply
    // bounds the rows of an agent that writes a byte at a time.
    const bool prompt = ++error_pieces_ <= prompt_error_pieces || bytes.size() >= full_error_piece;
    const auto done = [this, prompt] { prompt ? ask_for_errors() : errors_pause_.start(errors_gap); };
    const auto ticket = guard_.authorize(*plan_.errors, "stderr", json::Object{{"text", bytes}}, bytes);
    if (!ticket) {
        // Labels only grow, so one row stands for all that follows.
        errors_shut_ = ticket.error() == reason::sink_ceiling;
        return done();
    }
    status_.make_way(false);
    errors_.write(std::string(bytes),
                  [this, done, ticket = *ticket, whole = bytes.ends_with('\n')](bool written) {
                      status_.make_way(whole);
                      guard_.settle(ticket, written ? Reason{} : reason::upstream_error);
                      done();
                  });
}

void Session::ask_for_errors() {
    if (const auto id = std::exchange(errors_id_, std::nullopt)) send(Kind::reply, *id);
}

// A frame's reply has no length to announce, so the bridge can pass each piece on as it comes.
void Session::send_reply(std::uint32_t id, std::string_view body) {
    for (; id == frame_call_ && body.size() > reply_piece; body.remove_prefix(reply_piece))
        send(Kind::chunk, id, 0, body.substr(0, reply_piece));
    send(Kind::reply, id, 0, body);
}

void Session::pong() {
    if (bridge_.backlog() == 0) send(Kind::pong, 0);
}

void Session::send(Kind kind, std::uint32_t id, std::uint16_t detail, std::string_view body) {
    last_sent_ = now();
    if (!closed_) bridge_.write({wire::header(kind, id, body.size(), detail).bytes(), body});
}

}  // namespace cordon::gatewayd
