// The phases of a run as the guard sees them. common/protocol/closing.hpp explains the last three.
#pragma once

#include "common/protocol/order.hpp"
#include "gatewayd/guard/audit/telemetry.hpp"
#include "gatewayd/guard/connections.hpp"
#include "gatewayd/guard/control_socket.hpp"
#include "gatewayd/guard/parts.hpp"
#include "gatewayd/guard/session.hpp"
#include "gatewayd/guard/sinks/collection.hpp"
#include "gatewayd/guard/sinks/panel.hpp"
#include "gatewayd/guard/sinks/ports.hpp"
#include "gatewayd/guard/sinks/server_stderr.hpp"

namespace cordon::gatewayd {

class Run {
public:
    Run(const Plan& plan, const Parts& parts, const Policy& policy, audit::Log& log, Http& http,
        uid_t operator_uid);

    void start(const Confined& proof);

private:
    enum class Phase : std::uint8_t {
        greeting,  // Waits for the servers to greet and to list their tools.
        ready,     // Waits for `admit`.
        serving,
        stopping,  // The cause is known. Waits until the agent is dead.
        saving,    // Servers end, and files are collected.
        leaving,   // The ending has its row.
    };

    void greeted();
    void hear_inspector();
    void hear_watcher();
    void admit(const Order& order);
    void take_input(std::string bytes, int error);
    // Gives the operator a message that holds no payload, then ends the run.
    void give_up(Ending why, std::string_view message);
    void note_server_exit(const Order& order);

    void hear_cause(const Order& order) { end(order.ending); }
    void end(Ending cause);
    void hear_verdict(const Order& order);
    void save(const Order& order);
    void hear_collection(Ending outcome);
    void leave_when_saved();
    void end_sessions();
    void leave();
    void exit_when_idle();

    const Plan& plan_;
    const Parts& parts_;
    const Policy& policy_;
    audit::Log& log_;
    Phase phase_ = Phase::greeting;
    std::optional<Telemetry> telemetry_;
    Guard guard_;
    Session session_;
    std::list<Connections> connections_ = Connections::of(plan_, log_);
    ControlSocket control_;
    ServerStderr server_stderr_;
    Admission admission_;
    std::optional<Inlet> input_;
    Poll inspector_, watcher_;
    Timer overdue_, farewell_;
    Ending ending_ = Ending::running;
    Millis stopped_at_{}, exit_by_{};
    std::ptrdiff_t servers_running_;
    std::optional<Collection> collection_;
    std::optional<PanelLink> panel_;
    std::optional<PortLinks> ports_;
    bool sessions_ended_ = false;
};

}  // namespace cordon::gatewayd
