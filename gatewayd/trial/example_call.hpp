// A call that the guard judges as it would the real one, and that goes nowhere.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/sinks/server_call.hpp"

namespace cordon::gatewayd {

class ExampleCall final : public Sink {
public:
    ExampleCall(const Plan& run_plan, const SinkPlan& sink)
        : plan_(run_plan), sink_(sink), identity_(sink.alias == "result" ? "stdout" : sink.alias) {
        for (const Tool& tool : run_plan.tools) {
            const Server& server = run_plan.servers.at(tool.server);
            if (&tool.sink == &sink) identity_ = server.endpoint ? server.endpoint->url : server.name;
        }
        for (const Model& model : run_plan.models) {
            if (&model.sink == &sink) identity_ = model.endpoint.url;
        }
        for (const HttpSink& http : run_plan.http) {
            if (&http.sink == &sink) identity_ = http.endpoint.url;
        }
    }

    [[nodiscard]] const SinkPlan& plan() const override { return sink_; }
    [[nodiscard]] std::string_view identity() const override { return identity_; }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& wanted) const override {
        return real ? real->arguments(request, wanted) : Sink::arguments(request, wanted);
    }
    [[nodiscard]] std::optional<Refusal> closed() const override {
        return real ? real->closed() : std::nullopt;
    }
    [[nodiscard]] std::optional<Refusal> check(const Request& request) const override {
        // A call that is replayed without its transcript has no arguments to hold against `allow`.
        if (request.body == "{}") return std::nullopt;
        for (std::size_t i = 0; i < plan_.tools.size(); ++i) {
            if (&plan_.tools[i].sink == &sink_ && plan_.tools[i].offer == mcp::Offer::resource)
                return check_resource_request(plan_, i, request.body);
        }
        return std::nullopt;
    }
    void dispatch(Ticket ticket) override {
        dispatched = true;
        on_dispatch(std::move(ticket));
    }
    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }
    [[nodiscard]] Response refusal(const Refusal& why, bool /*in_stream*/) const override {
        return {.body = why.note};
    }

    std::unique_ptr<Sink> real;  // An HTTP sink's own rules and view of the request. It is never dispatched.
    std::function<void(Ticket)> on_dispatch = [](const Ticket& ticket) { ticket.answer({}); };
    bool dispatched = false;

private:
    const Plan& plan_;
    const SinkPlan& sink_;
    std::string identity_;
};

}  // namespace cordon::gatewayd
