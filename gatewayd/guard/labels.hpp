// What the agent may know, and whether a stranger may have spoken to it. Both only grow.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "common/protocol/plan.hpp"
#include "gatewayd/guard/audit/log.hpp"

namespace cordon::gatewayd {

class Labels {
public:
    Labels(const Plan& plan, audit::Log& log) : log_(log), held_(plan.input_label | plan.resumed_labels) {
        log_.publish(held_, false);
    }

    [[nodiscard]] LabelSet held() const { return held_; }
    [[nodiscard]] bool untrusted() const { return !untrusted_by_.empty(); }
    // Each source once, in the order in which they spoke.
    [[nodiscard]] const std::vector<std::string>& untrusted_by() const { return untrusted_by_; }

    // True if any of them is new.
    bool raise(LabelSet labels) {
        if (admits(held_, labels)) return false;
        held_ |= labels;
        log_.publish(held_, untrusted());
        on_change();
        return true;
    }

    // `source` is a sink's alias or a fixed word, and `what` is fixed text. The source's bytes may reach the
    // agent only if this gives true: the loss of trust is in the audit.
    [[nodiscard]] bool distrust(std::string_view source, std::string_view what) {
        if (std::ranges::count(untrusted_by_, source) == 0) untrusted_by_.emplace_back(source);
        if (recorded_) return true;
        log_.publish(held_, true);
        on_change();
        recorded_ = log_.append({.kind = audit::Kind::untrusted, .sink = source, .detail = what});
        return recorded_;
    }

    // Called before the agent can learn what caused the change.
    std::function<void()> on_change = [] {};

private:
    audit::Log& log_;
    LabelSet held_;
    std::vector<std::string> untrusted_by_;
    bool recorded_ = false;
};

}  // namespace cordon::gatewayd
