// The way out: each handle in a request is replaced by its value, and the request gains the value's labels.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gatewayd/guard/hidden/handles.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd::hidden {

// Before any check, so that the request that is judged, approved and sent is the one with the real values.
void pass_on(const Plan& plan, const Handles& handles, const SinkPlan& sink, Request& request);
// What stands against the request's hidden values, beside their labels.
[[nodiscard]] std::optional<Refusal> check(const Plan& plan, const Handles& handles, const SinkPlan& sink,
                                           const Carried& carried);

// The run's result, which may come in pieces that end in the middle of a handle.
class ResultText {
public:
    ResultText() = default;
    explicit ResultText(std::string_view whole);

    // What can leave now. `request` gains the labels, or a flaw. An empty piece is the last.
    [[nodiscard]] std::string expand(const Plan& plan, const Handles& handles, std::string_view piece,
                                     Request& request);

private:
    std::optional<bool> parses_;  // As JSON. It is not known of a stream.
    std::string opening_;         // The first two characters that are not white space.
    std::string held_back_;
};

}  // namespace cordon::gatewayd::hidden
