#pragma once

#include <csignal>

#include "inspector/process.hpp"

namespace cordon::inspector {

// A child whose whole process group dies with this object, or with this process however that ends.
struct TiedProcess {
    explicit TiedProcess(const Command& command) : process(command), tie(make_tie(-process.pid(), SIGKILL)) {}

    Process process;
    Pipe tie;
};

}  // namespace cordon::inspector
