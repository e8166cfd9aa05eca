// What every call to an MCP server has: its catalog entry, progress, questions and cancellation. Each kind of
// sink adds, in a file of its own, how its request is checked and worded and what passes of its result.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/sinks/catalog.hpp"
#include "gatewayd/guard/sinks/forms.hpp"
#include "gatewayd/guard/sinks/replies.hpp"
#include "gatewayd/mcp/client.hpp"

namespace cordon::gatewayd {

// What the agent can take before the result, and the form that it answers.
struct CallTerms {
    bool progress = false, forms = false;
    std::string form;
    std::string arguments;  // With `form`: those of the call that it was asked in.
};

class ServerCall : public Sink {
public:
    struct Parts {
        const Plan& plan;
        std::size_t index;  // In `plan.tools`.
        Shape shape;
        const Catalog& catalog;
        mcp::Client& client;
        Forms& forms;
        CallTerms terms;
    };
    explicit ServerCall(Parts parts) : parts_(std::move(parts)) {}

    [[nodiscard]] const SinkPlan& plan() const final { return planned().sink; }
    [[nodiscard]] std::string_view identity() const final;
    [[nodiscard]] std::string detail() const final { return is_answer() ? "answers a form" : ""; }
    [[nodiscard]] bool ready() const final { return *just_listed_ || parts_.client.settled(); }
    void prepare(const std::function<void()>& done) final;
    [[nodiscard]] std::optional<Refusal> closed() const final;
    [[nodiscard]] std::optional<Refusal> check(const Request& request) const final;
    void dispatch(Ticket ticket) final;
    Outcome stop(std::optional<Reason> why) final;
    [[nodiscard]] Response refusal(const Refusal& why, bool in_stream) const final;

protected:
    [[nodiscard]] virtual std::optional<Refusal> check_arguments(std::string_view arguments) const = 0;
    [[nodiscard]] virtual mcp::Wording word(std::string_view arguments) const = 0;
    // These give what the agent gets. By default a failure is a JSON-RPC error.
    [[nodiscard]] virtual std::expected<std::string, Reason> pass_result(const Ticket& ticket,
                                                                         json::Value result) const = 0;
    [[nodiscard]] virtual std::string pass_error(const Ticket& ticket, const json::Value& error) const;
    [[nodiscard]] virtual std::string word_refusal(const Refusal& why) const;

    [[nodiscard]] const Parts& parts() const { return parts_; }
    [[nodiscard]] const Tool& planned() const { return parts_.plan.tools.at(parts_.index); }
    [[nodiscard]] const json::Value& definition() const { return parts_.catalog.definition(parts_.index); }
    // Those that the server gets. An answer's request also has the fields of its form.
    [[nodiscard]] std::string_view own_arguments(const Request& request) const {
        return is_answer() ? parts_.terms.arguments : request.body;
    }

private:
    [[nodiscard]] bool is_answer() const { return !parts_.terms.form.empty(); }
    void forward(const Ticket& ticket, mcp::Answer answer);
    void forward_progress(const Ticket& ticket, const json::Value& params);
    void forward_questions(const Ticket& ticket, const json::Value& result);
    void finish(const Ticket& ticket, std::string reply, std::optional<Reason> failure = {}) const;

    Parts parts_;
    std::shared_ptr<bool> just_listed_ = std::make_shared<bool>(false);  // The listing may outlast the call.
    std::int64_t upstream_id_ = 0;
    std::size_t progress_bytes_ = 0;
    bool may_ask_ = false;
    std::string trouble_;  // Fixed text.
};

// One for each row of mcp::offers.
[[nodiscard]] std::unique_ptr<Sink> tool_call(ServerCall::Parts parts);
[[nodiscard]] std::unique_ptr<Sink> prompt_call(ServerCall::Parts parts);
[[nodiscard]] std::unique_ptr<Sink> resource_call(ServerCall::Parts parts);

// What a sink of resources holds against a request. `cordon try` asks this too.
[[nodiscard]] std::optional<Refusal> check_resource_request(const Plan& plan, std::size_t sink,
                                                            std::string_view arguments);

}  // namespace cordon::gatewayd
