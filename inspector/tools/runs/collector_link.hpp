// The processes that reach one OpenTelemetry collector outside a run: the dialer, a courier and the exporter.
#pragma once

#include <list>
#include <string>

#include "common/protocol/exported.hpp"
#include "common/protocol/plan.hpp"
#include "inspector/admit/helper.hpp"

namespace cordon::inspector {

class CollectorLink {
public:
    CollectorLink(const Endpoint& collector, const Waiter& waiter);

    // Why the collector did not accept the batch, or nothing. Once it could not be reached, no more is tried.
    [[nodiscard]] std::optional<std::string> send(const exported::Batch& batch);

private:
    const Waiter& waiter_;
    std::list<Helper> helpers_;
    Fd exporter_;
    std::optional<std::string> unreachable_;
};

}  // namespace cordon::inspector
