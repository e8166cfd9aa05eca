// The operator's stdout and stderr as sinks. They take, and do not answer.
#pragma once

#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/sinks/operator_io.hpp"
#include "gatewayd/guard/sinks/status_line.hpp"

namespace cordon::gatewayd {

class Outlets {
public:
    Outlets(const Plan& plan, const audit::Log& log);

    // The first three need a [result], and the last a [stderr]. A frame's request is one JSON object and a
    // newline. The others are any bytes, which Cedar sees as {text}.
    [[nodiscard]] std::unique_ptr<Sink> result_frame();
    [[nodiscard]] std::unique_ptr<Sink> result_text();
    [[nodiscard]] std::unique_ptr<Sink> result_stream();
    [[nodiscard]] std::unique_ptr<Sink> stderr_text();

    // Leaves the terminal ready for the summary.
    void finish();

private:
    const Plan& plan_;
    Outlet stdout_, stderr_;
    StatusLine status_;
};

}  // namespace cordon::gatewayd
