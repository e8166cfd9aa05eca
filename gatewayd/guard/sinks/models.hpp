// Models as sinks: chooses one by the request's path and its name for the model, and filters the request.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/sinks/model_call.hpp"
#include "gatewayd/http/transfer.hpp"

namespace cordon::gatewayd {

class Guard;
class Outlets;

class Models {
public:
    Models(Guard& guard, Http& http, Outlets& outlets);

    // `head` is the target and the header lines. Nothing if the bridge should not have sent this.
    [[nodiscard]] std::optional<Routed> route(std::string_view head, std::string_view text);
    // For the bridge's /v1/models: each entry of each `allow`, as {name, dialect}.
    [[nodiscard]] json::Array offered() const;

private:
    [[nodiscard]] Routed address(std::string_view head, json::Node request);
    void tell_operator(const ModelOrder& order);
    void show_once(const std::string& line);

    Guard& guard_;
    Http& http_;
    Outlets& outlets_;
    ModelLedger ledger_;
    std::set<std::string> shown_;
};

}  // namespace cordon::gatewayd
