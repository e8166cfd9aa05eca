// One call to a model provider: posts the request, and relays the answer, the stream or the error.
#pragma once

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/model/filter.hpp"
#include "gatewayd/model/reply.hpp"

namespace cordon::gatewayd {

// What was learnt of a request as it was filtered.
struct ModelOrder {
    const Model& model;
    std::string_view allowed_by;  // The entry of `allow`.
    Purpose purpose{};
    model::Filtered filtered;
    bool wants_stream = false;
    std::string_view path;
};

[[nodiscard]] Response model_error(Dialect api, std::uint16_t status, std::string_view code,
                                   std::string_view message);
[[nodiscard]] Response model_refusal(Dialect api, const Refusal& why);

class ModelCall final : public Sink {
public:
    ModelCall(const ModelOrder& order, const Limits& limits, Http& http, std::uint64_t& tokens_used);

    [[nodiscard]] const SinkPlan& plan() const override { return order_.model.sink; }
    [[nodiscard]] std::string_view identity() const override { return order_.model.endpoint.url; }
    [[nodiscard]] std::string detail() const override;
    [[nodiscard]] std::optional<Refusal> closed() const override;

    void dispatch(Ticket ticket) override;
    void hold(bool held) override;
    Outcome stop(std::optional<Reason> why) override;
    [[nodiscard]] Response refusal(const Refusal& why, bool in_stream) const override;

private:
    [[nodiscard]] std::string url() const;
    void progress();
    void relay_whole();
    void relay_error();
    void relay_events();
    // Each gives false once the call has ended.
    [[nodiscard]] bool relay_event(const model::Event& event);
    [[nodiscard]] bool relay_comment();
    void fail(std::string trouble);
    void charge(Outcome& outcome);

    ModelOrder order_;
    Dialect api_;
    const Limits& limits_;
    Http& http_;
    std::uint64_t& tokens_used_;
    std::optional<Ticket> ticket_;

    enum class Stage : std::uint8_t { waiting, streaming, failing };  // Failing: an error event has passed.
    Stage stage_ = Stage::waiting;
    bool held_ = false;
    model::EventReader events_;
    model::StreamWatch watch_;
    std::size_t received_ = 0;
    std::optional<model::Usage> final_usage_;
    std::string trouble_;  // Fixed text.

    Timer idle_;
    Timer total_;
    std::optional<Transfer> transfer_;
};

}  // namespace cordon::gatewayd
