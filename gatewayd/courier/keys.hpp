// The courier's end of its channel to the keeper. It asks before each request, so that a request never goes
// out with a secret that has already been replaced: a write that is refused cannot be sent again.
#pragma once

#include <functional>
#include <optional>

#include "common/sys/loop.hpp"
#include "gatewayd/courier/messages.hpp"
#include "gatewayd/courier/upstream.hpp"

namespace cordon::courier {

class Keys {
public:
    // `answered` is called from the loop. While it runs, `confirm` gives true.
    Keys(Upstream& upstream, Fd keeper, std::function<void()> answered);

    // Whether the upstream's headers are the current ones. If that is not known, it asks.
    [[nodiscard]] bool confirm();
    // After `confirm`: why there is no secret to send, if there is none.
    [[nodiscard]] std::optional<End> trouble() const { return trouble_; }

private:
    enum class State : std::uint8_t { unknown, asked, confirmed };

    void hear_keeper();

    Upstream& upstream_;
    std::function<void()> answered_;
    Stream keeper_;
    State state_ = State::unknown;
    std::optional<End> trouble_;
};

}  // namespace cordon::courier
