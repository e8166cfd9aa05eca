// The stderr of servers that have `stderr = "show"`, put through the [stderr] sink line by line.
#pragma once

#include <list>

#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/outlets.hpp"

namespace cordon::gatewayd {

class ServerStderr {
public:
    // `changed` is called whenever `drained` may have become true.
    ServerStderr(Guard& guard, Outlets& outlets, std::function<void()> changed);

    // Until the run is admitted, lines are only kept.
    void start();
    // Whether every such stream has ended, and all of it has been shown or denied.
    [[nodiscard]] bool drained() const;

private:
    struct Feed {
        Feed(ServerStderr& owner, std::string name, LabelSet own_labels, int slot);

        std::string prefix;
        LabelSet labels;  // Of the server's tools: its own data, which the run may never have seen.
        enum class State : std::uint8_t { waiting, idle, in_call, shut } state = State::waiting;
        std::size_t shown = 0;
        Stream pipe;
        Timer pause;
    };

    void advance(Feed& feed);
    void show(Feed& feed, std::string text);

    Guard& guard_;
    Outlets& outlets_;
    std::function<void()> changed_;
    std::list<Feed> feeds_;
};

}  // namespace cordon::gatewayd
