// Mirrors audit rows to an OTLP/HTTP collector. It sees only rows, so it holds no payload, and no call
// ever waits for it.
#pragma once

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/audit/row.hpp"

namespace cordon::gatewayd {

class Telemetry {
public:
    Telemetry(Http& http, const Endpoint& collector, std::string run);

    void add(const audit::Cells& cells, std::string_view hash);
    void flush();
    [[nodiscard]] bool busy() const { return transfer_ || !spans_.empty(); }

private:
    void finish_export();

    Http& http_;
    const Route& route_;
    std::string run_, trace_id_;
    std::vector<std::string> spans_;  // Encoded, waiting.
    std::size_t queued_bytes_ = 0;
    std::optional<Transfer> transfer_;
    Timer timer_;  // The batching delay, or the export's timeout.
};

}  // namespace cordon::gatewayd
