// Mirrors audit rows to an OTLP/HTTP collector. It sees only rows, so it holds no payload, and no call
// ever waits for it.
#pragma once

#include <functional>
#include <optional>

#include "common/sys/fd.hpp"
#include "gatewayd/guard/audit/log.hpp"
#include "gatewayd/guard/audit/spans.hpp"
#include "gatewayd/http/transfer.hpp"

namespace cordon::gatewayd {

class Telemetry {
public:
    // Creates the file `exported` in the working directory, so it comes before the guard is confined.
    Telemetry(Http& http, const Endpoint& collector, audit::Log& log);

    void add(const audit::Cells& cells, std::string_view hash);
    void flush();
    [[nodiscard]] bool busy() const { return transfer_ || spans_.bytes() > 0; }

private:
    void finish_export();

    Http& http_;
    const Route& route_;
    audit::Log& log_;
    Fd exported_;
    audit::Spans spans_;
    exported::Rows under_way_;
    std::optional<Transfer> transfer_;
    Timer timer_;  // The batching delay, or the export's timeout.
};

[[nodiscard]] inline Transfer::Request export_request(const Route& collector, std::string body) {
    return {
        .url = collector.url, .headers = {"Content-Type: application/x-protobuf"}, .body = std::move(body)};
}

// By its status alone. The answer's words are never read.
[[nodiscard]] inline bool was_accepted(const Transfer& transfer) {
    return transfer.status() / 100 == 2;
}

}  // namespace cordon::gatewayd
