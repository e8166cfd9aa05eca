// cordon start and cordon shell. Both end in an ordinary run.
#pragma once

#include "inspector/tools/commands.hpp"

namespace cordon::inspector {

struct StartOptions {
    bool print = false, fresh = false;
    std::vector<std::string> exclude, arguments;
    std::vector<int> ports;
};

int start_command(const Options& options, const StartOptions& asked);
int shell_command(const Options& options);

}  // namespace cordon::inspector
