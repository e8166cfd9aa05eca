// The guard's end of the bridge's socket. The bridge is trusted no more than the agent: every message is
// checked against the phase, the catalog and the budgets, and anything else ends the run.
#pragma once

#include <set>

#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/http.hpp"
#include "gatewayd/guard/sinks/models.hpp"
#include "gatewayd/guard/sinks/outlets.hpp"
#include "gatewayd/guard/sinks/terminal.hpp"
#include "gatewayd/guard/sinks/tools.hpp"

namespace cordon::gatewayd {

class Session {
public:
    Session(const Plan& plan, Guard& guard, audit::Log& log, Http& http, std::function<void(Ending)> end);

    [[nodiscard]] Tools& tools() { return tools_; }
    [[nodiscard]] Outlets& outlets() { return outlets_; }

    // Does nothing unless the agent has a terminal.
    void attach_screen();
    void welcome();
    void admit(std::string_view input);
    // Ends the agent's open calls. Hears and says nothing more.
    void close();
    // Whether the agent gave a result that did not leave.
    [[nodiscard]] bool lost_a_result() const { return results_not_delivered_ > 0; }

private:
    // What a message's body is limited by.
    enum class Size : std::uint8_t {
        empty,
        arguments,
        model_request,
        http_request,
        collected,
        stderr_piece,
        piece
    };
    using Handler = Ending (Session::*)(const wire::Header&, std::string_view body);
    struct Permit {
        wire::Kind kind;
        Size size;
        bool is_call;  // It counts against limits.calls.
        Handler handle;
    };

    struct OpenCall {
        std::weak_ptr<Call> call;
        wire::Kind kind;
        std::size_t size;
        bool agent_behind = false;
    };

    [[nodiscard]] static const Permit* permit_for(wire::Kind kind);
    void receive();
    [[nodiscard]] Ending check_size(Size rule, std::size_t size) const;

    Ending on_frame_call(const wire::Header& header, std::string_view body);
    Ending on_mcp_call(const wire::Header& header, std::string_view body);
    Ending on_model_call(const wire::Header& header, std::string_view body);
    Ending on_http_call(const wire::Header& header, std::string_view body);
    Ending on_text(const wire::Header& header, std::string_view body);
    Ending on_stderr(const wire::Header& header, std::string_view body);
    Ending on_outflow(const wire::Header& header, std::string_view body);
    Ending on_piece(const wire::Header& header, std::string_view body);
    Ending on_catalog(const wire::Header& header, std::string_view body);
    Ending on_refusal(const wire::Header& header, std::string_view body);
    Ending on_cancel(const wire::Header& header, std::string_view body);
    Ending on_hold(const wire::Header& header, std::string_view body);

    Ending show_instructions(std::uint32_t id);
    Ending call_tool(const wire::Header& header, std::string_view body, Shape shape);
    Ending open(const wire::Header& header, Routed routed, Caller caller = {});
    [[nodiscard]] Caller result_caller(std::uint32_t id);
    [[nodiscard]] bool is_open(wire::Kind kind) const;
    void forward(std::uint32_t id, Message message);
    void set_congested(bool congested);
    void pulse();
    void send(std::uint32_t id, const Message& message);

    enum class Phase : std::uint8_t { before_admission, admitted, closed };

    const Plan& plan_;
    Guard& guard_;
    std::function<void(Ending)> end_;
    Tools tools_;
    Models models_;
    HttpSinks http_sinks_;
    Outlets outlets_;
    std::optional<ScreenLink> screen_;
    Phase phase_ = Phase::before_admission;
    std::map<std::uint32_t, OpenCall> open_;
    bool congested_ = false;  // The bridge is behind, so every stream is held.
    std::string listing_, prompts_;
    bool result_begun_ = false;
    std::uint64_t results_not_delivered_ = 0;  // Of those that came as frames.

    std::uint64_t calls_ = 0, output_bytes_ = 0, stderr_bytes_ = 0, stderr_pieces_ = 0;
    bool stderr_shut_ = false;
    std::uint32_t stderr_id_ = 0;
    Timer stderr_pause_, pulse_;
    Stream bridge_;
};

}  // namespace cordon::gatewayd
