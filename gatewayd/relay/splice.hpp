// One connection: the server's socket joined to the destination's, with back-pressure each way.
#pragma once

#include <vector>

#include "common/sys/loop.hpp"

namespace cordon::relay {

// Closes a socket so that its peer sees a failure, and not the end of the data.
void reset_connection(Fd socket);

class Splice {
public:
    // `changed` is called after each turn of copying, and may destroy this.
    Splice(Fd server, Fd destination, std::function<void()> changed);

    [[nodiscard]] bool finished() const {
        return is_cut() || (out_.state == State::done && in_.state == State::done);
    }
    // Nothing more will come from the server, and what came has been passed on.
    [[nodiscard]] bool sent_all() const { return out_.state == State::done; }
    // Call before destroying one that has finished.
    void settle();

private:
    enum class State : std::uint8_t { open, done, cut };

    struct Flow {
        int from, to;
        State state = State::open;
        std::vector<char> buffer;
        std::string_view unsent;

        void advance();
        [[nodiscard]] int wants_of_source() const;
        [[nodiscard]] int wants_of_target() const;
    };

    [[nodiscard]] bool is_cut() const { return out_.state == State::cut || in_.state == State::cut; }
    void copy();
    void watch();

    Fd server_, destination_;
    Flow out_, in_;
    std::function<void()> changed_;
    Poll server_poll_, destination_poll_;  // Last, so that they stop before the descriptors close.
};

}  // namespace cordon::relay
