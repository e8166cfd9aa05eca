// The operator's terminal as a sink: one call for the whole run, whose pieces the screen draws, and whose
// response is what the operator types.
#pragma once

#include "common/protocol/ending.hpp"
#include "common/protocol/terminal.hpp"
#include "common/sys/loop.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd {

class ScreenLink {
public:
    ScreenLink(const SinkPlan& planned, std::function<void(Ending)> end);

    [[nodiscard]] std::unique_ptr<Sink> sink();
    // Tells the agent's user that calls wait for an approver, or that none does.
    void show_waiting(std::size_t calls);
    void show_unsaved(bool unsaved);
    // The screen gives the terminal back.
    void close();

private:
    class Showing;

    void send(terminal::Kind kind, std::string_view body);
    void receive();
    void handle(terminal::Kind kind, std::string_view whole);

    const SinkPlan& plan_;
    std::function<void(Ending)> end_;
    std::optional<Ticket> ticket_;
    Stream screen_;
};

}  // namespace cordon::gatewayd
