// One call to a model provider: posts the request, and forwards the answer, the stream or the error. The
// courier has read the reply, and is believed no more than the provider.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "gatewayd/guard/sink.hpp"
#include "gatewayd/http/transfer.hpp"
#include "gatewayd/model/filter.hpp"

namespace cordon::gatewayd {

// What was learnt of a request as it was routed and filtered.
struct ModelOrder {
    const Model& model;
    const ModelRoute& route;
    std::string name;             // Of the model that the agent asked for.
    std::string_view allowed_by;  // The entry of `allow`.
    courier::ModelReading reading;
    std::optional<model::Objection> refusal;
    model::Removals removed;

    // What follows the model's `url`.
    [[nodiscard]] std::string path() const;
};

// What the calls to all models share.
struct ModelLedger {
    std::uint64_t tokens_used = 0;
    // Hears of each request that loses something, as it is sent, and of each that the filter refuses.
    std::function<void(const ModelOrder&)> tell_operator;
};

[[nodiscard]] Response model_error(Dialect dialect, std::uint16_t status, std::string_view code,
                                   std::string_view message);
[[nodiscard]] Response model_refusal(Dialect dialect, const Refusal& why);

class ModelCall final : public Sink {
public:
    ModelCall(ModelOrder order, const Limits& limits, Http& http, ModelLedger& ledger);

    [[nodiscard]] const SinkPlan& plan() const override { return order_.model.sink; }
    [[nodiscard]] std::string_view identity() const override { return order_.model.endpoint.url; }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& wanted) const override;
    [[nodiscard]] std::string detail() const override;
    [[nodiscard]] std::optional<Refusal> closed() const override;

    void dispatch(Ticket ticket) override;
    void hold(bool held) override;
    Outcome stop(std::optional<Reason> why) override;
    [[nodiscard]] Response refusal(const Refusal& why, bool in_stream) const override;

private:
    void progress();
    // False once the call has ended.
    [[nodiscard]] bool forward_events();
    void finish();
    [[nodiscard]] Response head() const;
    void fail(std::string_view trouble);
    void charge(Outcome& outcome);

    ModelOrder order_;
    Dialect dialect_;
    const Limits& limits_;
    Http& http_;
    ModelLedger& ledger_;
    std::optional<Ticket> ticket_;

    bool streaming_ = false, held_ = false;
    std::size_t received_ = 0;
    std::string trouble_;  // Fixed text.

    Timer idle_;
    Timer total_;
    std::optional<Transfer> transfer_;
};

}  // namespace cordon::gatewayd
