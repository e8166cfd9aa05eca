// The guard's end of a scoped server's relay. A connection is made only once it has its row.
#pragma once

#include <list>

#include "common/protocol/plan.hpp"
#include "common/protocol/relay.hpp"
#include "common/sys/loop.hpp"
#include "gatewayd/guard/audit/log.hpp"

namespace cordon::gatewayd {

class Connections {
public:
    Connections(const Server& server, int socket, audit::Log& log);

    // One for each server that has destinations.
    [[nodiscard]] static std::list<Connections> of(const Plan& plan, audit::Log& log);

private:
    void hear();
    [[nodiscard]] relay::Verdict judge(const std::string& destination);
    void note_failure(const std::string& destination, dial::Result why);

    const Server& server_;
    audit::Log& log_;
    std::uint64_t asked_ = 0, failed_ = 0;
    Stream relay_;
    Timer later_;
};

}  // namespace cordon::gatewayd
