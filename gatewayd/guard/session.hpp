// gatewayd's end of the bridge's socket. The bridge is trusted no more than the agent: every message is
// checked against the phase, the catalog and the budgets, and anything else ends the run.
#pragma once

#include "gatewayd/guard/sinks/models.hpp"
#include "gatewayd/guard/sinks/operator_io.hpp"
#include "gatewayd/guard/sinks/status_line.hpp"
#include "gatewayd/guard/sinks/tools.hpp"

namespace cordon::gatewayd {

class Session {
public:
    Session(const Plan& plan, Guard& guard, audit::Log& log, Http& http, std::function<void(Ending)> end);

    [[nodiscard]] Tools& tools() { return tools_; }

    void welcome();
    void admit(std::string_view input);
    // Hears and says nothing more.
    void close();

private:
    void receive();
    [[nodiscard]] Ending check(const wire::Header& header) const;
    [[nodiscard]] Ending handle(const wire::Header& header, std::string_view body);
    [[nodiscard]] Ending call(const wire::Header& header, std::string_view body);
    void write_result(std::uint32_t id, const json::Value& arguments, std::string bytes);
    void write_errors(std::uint32_t id, std::string_view bytes);
    void ask_for_errors();
    void pong();
    void send_reply(std::uint32_t id, std::string_view body);
    void send(wire::Kind kind, std::uint32_t id, std::uint16_t detail = 0, std::string_view body = {});

    const Plan& plan_;
    Guard& guard_;
    std::function<void(Ending)> end_;
    Tools tools_;
    Models models_;
    Outlet result_, errors_;
    StatusLine status_;
    Timer errors_pause_;
    Millis last_sent_{};
    std::uint64_t calls_ = 0, output_bytes_ = 0, error_bytes_ = 0, error_pieces_ = 0;
    std::optional<std::uint32_t> frame_call_, errors_id_;
    bool admitted_ = false, closed_ = false;
    bool writing_result_ = false, errors_shut_ = false;
    Stream bridge_;
};

}  // namespace cordon::gatewayd
