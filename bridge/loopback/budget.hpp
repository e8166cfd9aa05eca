// Something that connections share, and wait for in order: room for large requests, or turns at the guard.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "common/sys/loop.hpp"

namespace cordon::bridge {

class Budget {
public:
    // A share that is held, or waited for, until this is destroyed.
    class Claim {
    public:
        // `granted` is called from the loop, and only if the claim had to wait.
        Claim(Budget& budget, std::size_t size, std::function<void()> granted)
            : budget_(budget), size_(size) {
            if (budget_.waiting_.empty() && budget_.fits(size)) {
                take();
                return;
            }
            wake_.emplace(std::move(granted));
            budget_.waiting_.push_back(this);
        }
        Claim(const Claim&) = delete;
        Claim& operator=(const Claim&) = delete;
        ~Claim() {
            if (granted_) {
                budget_.used_ -= size_;
            } else {
                budget_.waiting_.remove(this);
            }
            budget_.grant();
        }

        [[nodiscard]] bool is_granted() const { return granted_; }

    private:
        friend Budget;

        void take() {
            granted_ = true;
            budget_.used_ += size_;
        }

        Budget& budget_;
        std::size_t size_;
        bool granted_ = false;
        std::optional<Timer> wake_;
    };

    std::size_t total = 0;

private:
    [[nodiscard]] bool fits(std::size_t size) const { return used_ + size <= total; }

    void grant() {
        for (; !waiting_.empty() && fits(waiting_.front()->size_); waiting_.pop_front()) {
            waiting_.front()->take();
            waiting_.front()->wake_.value().start(Millis(0));
        }
    }

    std::size_t used_ = 0;
    std::list<Claim*> waiting_;
};

}  // namespace cordon::bridge
