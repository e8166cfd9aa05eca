#include "gatewayd/guard/sinks/server_stderr.hpp"

#include <algorithm>

#include "common/sys/pace.hpp"

namespace cordon::gatewayd {
namespace {

// Beyond this the pipe is not read, and the server waits.
constexpr std::size_t max_unshown = 1 << 20;
constexpr std::size_t max_shown_at_once = 64 << 10;
// Each call costs audit rows, so what a server writes in this time goes in one.
constexpr Millis gathering_time{20};

LabelSet labels_of_server(const Plan& plan, std::size_t server) {
    LabelSet labels = 0;
    for (const Tool& tool : plan.tools) {
        if (tool.server != server) continue;
        labels |= tool.sink.label;
        // It may print hidden values that it was sent, whose labels the run does not hold.
        if (tool.sink.may_get_handles())
            labels |= plan.hidden_labels() & (tool.sink.ceiling | tool.sink.asked_ceiling);
    }
    return labels;
}

// Whole lines, each behind the prefix. A line that is too long, or the last, is ended here.
std::string take_lines(Stream& pipe, std::string_view prefix) {
    std::string text;
    while (!pipe.input.empty() && text.size() < max_shown_at_once) {
        pace();
        const std::string_view rest = pipe.input.view().substr(0, max_shown_at_once);
        const std::size_t newline = rest.find('\n');
        const bool unfinished = newline == std::string_view::npos;
        if (unfinished && rest.size() < max_shown_at_once && !pipe.ended()) break;
        text.append(prefix).append(rest.substr(0, newline)).append("\n");
        pipe.input.consume(unfinished ? rest.size() : newline + 1);
    }
    return text;
}

}  // namespace

ServerStderr::Feed::Feed(ServerStderr& owner, std::string name, LabelSet own_labels, int slot)
    : prefix('[' + std::move(name) + "] "),
      labels(own_labels),
      pipe(Fd(slot), [this, &owner] { owner.advance(*this); }),
      pause([this, &owner] {
          if (state == State::in_call) state = State::idle;
          owner.advance(*this);
      }) {
    pipe.read(true);
}

ServerStderr::ServerStderr(Guard& guard, Outlets& outlets, std::function<void()> changed)
    : guard_(guard), outlets_(outlets), changed_(std::move(changed)) {
    const Plan& plan = guard.plan;
    int slot = gatewayd_slot::first_server_stderr;
    for (std::size_t i = 0; i < plan.servers.size(); ++i) {
        const Server& server = plan.servers[i];
        if (server.show_stderr) feeds_.emplace_back(*this, server.name, labels_of_server(plan, i), slot);
        if (!server.endpoint) ++slot;
    }
}

void ServerStderr::start() {
    for (Feed& feed : feeds_) {
        feed.state = Feed::State::idle;
        advance(feed);
    }
}

bool ServerStderr::drained() const {
    return std::ranges::all_of(feeds_, [](const Feed& feed) {
        if (feed.state == Feed::State::shut) return true;
        return feed.state == Feed::State::idle && feed.pipe.ended() && feed.pipe.input.empty();
    });
}

void ServerStderr::advance(Feed& feed) {
    if (feed.state == Feed::State::idle) show(feed, take_lines(feed.pipe, feed.prefix));
    if (feed.state == Feed::State::shut) feed.pipe.input.clear();
    feed.pipe.read(feed.pipe.input.size() < max_unshown);
    changed_();
}

void ServerStderr::show(Feed& feed, std::string text) {
    if (text.empty()) return;
    feed.shown += text.size();
    if (feed.shown > guard_.plan.limits.stderr_bytes) {
        feed.state = Feed::State::shut;
        return guard_.deny({Reason::response_too_large, feed.prefix + "stderr passed limits.stderr"});
    }
    feed.state = Feed::State::in_call;
    const Caller done = [&feed](const Message& message) {
        // Labels only grow, so one row stands for all that follows.
        if (message.refused == Reason::sink_ceiling) feed.state = Feed::State::shut;
        feed.pause.start(gathering_time);
    };
    guard_.open(outlets_.stderr_text(), {.body = std::move(text), .labels = feed.labels}, done)->start();
}

}  // namespace cordon::gatewayd
