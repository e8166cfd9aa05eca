// The phases of a run as gatewayd sees them: greet, wait for `admit`, read the input, serve, close.
#pragma once

#include "gatewayd/guard/audit/telemetry.hpp"
#include "gatewayd/guard/control_socket.hpp"
#include "gatewayd/guard/session.hpp"

namespace cordon::gatewayd {

class Run {
public:
    Run(const Plan& plan, const Policy& policy, audit::Log& log, Http& http, uid_t operator_uid);

    void start(const Confined& proof);

private:
    enum class Phase : std::uint8_t { greeting, ready, admitted, closing };

    void greeted();
    void hear_inspector();
    void hear_watcher();
    void take_input(std::string_view bytes, int error);
    // Gives the operator a message that holds no payload, then ends the run.
    void give_up(Ending why, std::string_view message);
    void end(Ending why);

    const Plan& plan_;
    const Policy& policy_;
    audit::Log& log_;
    Phase phase_ = Phase::greeting;
    std::optional<Telemetry> telemetry_;
    Guard guard_;
    Session session_;
    ControlSocket control_;
    Inlet input_;
    Poll inspector_, watcher_;
    Timer verdict_overdue_, leave_;
    Millis leave_by_{};
};

}  // namespace cordon::gatewayd
