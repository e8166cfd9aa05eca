// The room for large requests. One that finds none stays unread, in the agent's own socket, until there is.
#pragma once

#include <functional>
#include <list>

#include "common/sys/loop.hpp"

namespace cordon::bridge {

class Budget {
public:
    // Room that is held, or waited for, until this is destroyed. Claims are granted in order.
    class Claim {
    public:
        Claim(Budget& budget, std::size_t size, std::function<void()> granted)
            : budget_(budget), size_(size), wake_(std::move(granted)) {
            budget_.claims_.push_back(this);
            budget_.grant();
        }
        Claim(const Claim&) = delete;
        Claim& operator=(const Claim&) = delete;
        ~Claim() {
            budget_.claims_.remove(this);
            budget_.grant();
        }

        [[nodiscard]] bool is_granted() const { return granted_; }

    private:
        friend Budget;

        Budget& budget_;
        std::size_t size_;
        bool granted_ = false;
        Timer wake_;
    };

    std::size_t total = 0;

private:
    void grant() {
        std::size_t used = 0;
        for (Claim* claim : claims_) {
            used += claim->size_;
            if (used > total) return;
            if (!std::exchange(claim->granted_, true)) claim->wake_.start(Millis(0));
        }
    }

    std::list<Claim*> claims_;
};

}  // namespace cordon::bridge
