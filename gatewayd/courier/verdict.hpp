// Judges by its answers whether an endpoint takes its key, and tells the inspector of each change.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "common/protocol/courier.hpp"

namespace cordon::courier {

class KeyJudge {
public:
    // `key` counts the rotations of the key that the request had.
    void note_success(std::uint64_t key) {
        worked_ = true;
        // A server may list its tools for anyone, so only another key undoes a refusal.
        if (key > judged_ || forbidden_) tell(KeyVerdict::accepted);
        forbidden_ = false;
    }
    void note(KeyVerdict verdict, std::uint64_t key) {
        judged_ = std::max(judged_, key);
        forbidden_ = false;
        tell(verdict);
    }
    // A 403 with no reason is about the key only if nothing else has worked.
    void note_forbidden() {
        if (worked_ || told_ != KeyVerdict::accepted) return;
        forbidden_ = true;
        tell(KeyVerdict::refused);
    }

private:
    void tell(KeyVerdict verdict) {
        if (std::exchange(told_, verdict) != verdict)
            std::ignore = ::pwrite(courier_slot::verdict, &verdict, sizeof verdict, 0);
    }

    KeyVerdict told_ = KeyVerdict::accepted;
    std::uint64_t judged_ = 0;
    bool worked_ = false, forbidden_ = false;
};

}  // namespace cordon::courier
