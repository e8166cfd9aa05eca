#include "gatewayd/guard/sinks/outlets.hpp"

#include <unistd.h>

#include "gatewayd/guard/sinks/replies.hpp"

namespace cordon::gatewayd {
namespace {

class OutletCall final : public Sink {
public:
    enum class Form : std::uint8_t { frame, text, stream, stderr_text };

    OutletCall(const SinkPlan& planned, Form form, Outlet& outlet, StatusLine& status)
        : plan_(planned), form_(form), outlet_(outlet), status_(status) {}

    [[nodiscard]] const SinkPlan& plan() const override { return plan_; }
    [[nodiscard]] std::string_view identity() const override {
        return form_ == Form::stderr_text ? "stderr" : "stdout";
    }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& wanted) const override {
        if (form_ == Form::frame) return Sink::arguments(request, wanted);
        return json::Object{{"text", request.body}};
    }

    void dispatch(Ticket ticket) override {
        if (form_ == Form::stream) return ticket_.emplace(std::move(ticket)).want_piece();
        write(ticket, ticket.request().body, [ticket] { ticket.delivered(result_reply(Shape::frame, {})); });
    }

    void take(std::string_view piece) override {
        const std::string text = ticket_->expand(piece);
        const auto go_on = [ticket = *ticket_, last = piece.empty()] {
            last ? ticket.delivered() : ticket.want_piece();
        };
        if (text.empty()) return go_on();
        if (ticket_->extend(text)) write(*ticket_, text, go_on);
    }

    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }

    [[nodiscard]] Response refusal(const Refusal& why, bool /*in_stream*/) const override {
        return {.body = refusal_reply(Shape::frame, why)};
    }

private:
    void write(const Ticket& ticket, std::string_view bytes, std::function<void()> then) {
        // Whoever reads stdout may print to the terminal at any time from now on.
        if (form_ != Form::stderr_text) status_.stop();
        status_.make_way(false);
        const bool ends_line = bytes.ends_with('\n');
        outlet_.write(std::string(bytes),
                      [&status = status_, ends_line, ticket, then = std::move(then)](bool written) {
                          status.make_way(ends_line);
                          if (!written) return ticket.fail(Reason::upstream_error);
                          then();
                      });
    }

    const SinkPlan& plan_;
    Form form_;
    Outlet& outlet_;
    StatusLine& status_;
    std::optional<Ticket> ticket_;
};

}  // namespace

Outlets::Outlets(const Plan& plan, const audit::Log& log)
    : plan_(plan), stdout_(gatewayd_slot::result), stderr_(STDERR_FILENO), status_(plan.run, log) {
    if (plan.protocol == Protocol::terminal) status_.stop();
}

std::unique_ptr<Sink> Outlets::result_frame() {
    return std::make_unique<OutletCall>(plan_.result.value(), OutletCall::Form::frame, stdout_, status_);
}

std::unique_ptr<Sink> Outlets::result_text() {
    return std::make_unique<OutletCall>(plan_.result.value(), OutletCall::Form::text, stdout_, status_);
}

std::unique_ptr<Sink> Outlets::result_stream() {
    return std::make_unique<OutletCall>(plan_.result.value(), OutletCall::Form::stream, stdout_, status_);
}

std::unique_ptr<Sink> Outlets::stderr_text() {
    return std::make_unique<OutletCall>(plan_.stderr_sink.value(), OutletCall::Form::stderr_text, stderr_,
                                        status_);
}

void Outlets::finish() {
    status_.stop();
    stdout_.end_line();
    stderr_.end_line();
}

}  // namespace cordon::gatewayd
