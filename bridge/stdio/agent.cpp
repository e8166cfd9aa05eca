#include "bridge/stdio/agent.hpp"

#include <sys/socket.h>

#include "bridge/heartbeat.hpp"

namespace cordon::bridge {
namespace {

// With this much of its stdin unread, the agent's next frame waits.
constexpr std::size_t unread_replies = 64 << 10;

}  // namespace

Agent::Agent(Gateway& gateway, bool multiplexed)
    : gateway_(gateway),
      stdin_(std::in_place, Fd(bridge_slot::agent_in), [this] { advance(); }),
      stdout_(Fd(bridge_slot::agent_out), [this] { advance(); }) {
    if (!multiplexed) stderr_.emplace(Fd(bridge_slot::agent_err), [this] { advance(); });
}

void Agent::start(std::string_view input) {
    stdin_->write({input, is_text() ? "" : "\n"});
    if (stderr_) stderr_->read(true);
    if (gateway_.terms().stream_result) open_outflow();
    advance();
}

void Agent::advance() {
    const Terms& terms = gateway_.terms();
    collect();
    if (!is_text()) {
        next_frame();
    } else if (stdin_ && stdin_->backlog() == 0) {
        // Closing is not enough for Docker's socket, which stdout shares.
        ::shutdown(stdin_->fd(), SHUT_WR);
        defer([this] { stdin_.reset(); });
    }
    next_stderr();
    if (terms.stream_result) next_piece();
    const bool collects = is_text() && !terms.stream_result;
    if (collects && output().size() > wire::max_collected) end_run(Ending::output_limit);
    stdout_.read(collects || output().size() <= terms.frame);

    const bool ended = stdout_.ended() && (!stderr_ || stderr_->ended());
    const bool all_sent =
        !calling_ && !sending_stderr_ && stderr_bytes().empty() && (collects || output().empty());
    if (ended && all_sent) finish();
}

void Agent::collect() {
    if (!stderr_ && !demultiplexer_.split(stdout_.input, split_output_, split_stderr_)) {
        end_run(Ending::runtime_lost);
    }
    gateway_.charge(output().size() - output_counted_);
    output_counted_ = output().size();
    if (stderr_sent_ + stderr_bytes().size() > gateway_.terms().stderr_bytes) end_run(Ending::stderr_limit);
}

// One call at a time: replies keep their order, and each call sees the labels of those before it.
void Agent::next_frame() {
    if (calling_ || output().empty() || (stdin_->backlog() > unread_replies && !stdout_.ended())) return;
    const Terms& terms = gateway_.terms();
    const std::size_t newline = output().line_length();
    const std::string_view line = output().view().substr(0, newline);
    if (line.size() > terms.frame) end_run(Ending::frame_limit);
    if (newline == std::string_view::npos && !stdout_.ended()) return;

    const auto frame = parse_frame(line);
    if (!frame) end_run(Ending::bad_frame);
    const auto tool = terms.tools.find(frame->operation);
    if (tool == terms.tools.end() && !(terms.result && frame->operation == "result")) {
        end_run(Ending::unknown_operation);
    }
    calling_ = true;
    gateway_.request(wire::Kind::frame_call, tool != terms.tools.end() ? tool->second : wire::result_index,
                     frame->arguments, [this](const wire::Header& header, std::string_view reply) {
                         calling_ = header.kind == wire::Kind::chunk;
                         if (!stdout_.ended()) stdin_->write({reply, calling_ ? "" : "\n"});
                         advance();
                     });
    output().consume(std::min(line.size() + 1, output().size()));
    output_counted_ = output().size();
}

void Agent::next_stderr() {
    if (sending_stderr_ || stderr_bytes().empty()) return;
    sending_stderr_ = true;
    const std::string_view piece = stderr_bytes().view().substr(0, wire::max_piece);
    gateway_.request(wire::Kind::stderr_piece, 0, piece, [this](const wire::Header&, std::string_view) {
        sending_stderr_ = false;
        advance();
    });
    stderr_sent_ += piece.size();
    stderr_bytes().consume(piece.size());
}

void Agent::open_outflow() {
    calling_ = true;
    outflow_ = gateway_.request(wire::Kind::outflow, std::to_underlying(wire::Outflow::result), {},
                                [this](const wire::Header& header, std::string_view) {
                                    if (header.kind != wire::Kind::more) end_run(Ending::agent_exited);
                                    calling_ = false;
                                    advance();
                                });
}

void Agent::next_piece() {
    if (calling_ || output().empty()) return;
    calling_ = true;
    const std::string_view piece = output().view().substr(0, wire::max_piece);
    gateway_.send_piece(outflow_, piece);
    output().consume(piece.size());
    output_counted_ = output().size();
}

void Agent::finish() {
    if (std::exchange(finishing_, true)) return;
    if (gateway_.terms().stream_result) return gateway_.send_piece(outflow_, {});
    // An empty piece of stderr is a barrier: its reply shows that gatewayd has seen all before it.
    gateway_.request(is_text() ? wire::Kind::text : wire::Kind::stderr_piece, 0, output().view(),
                     [](const wire::Header&, std::string_view) { end_run(Ending::agent_exited); });
}

}  // namespace cordon::bridge
