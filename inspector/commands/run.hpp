#pragma once

#include "inspector/commands/options.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

// `cordon run … -- ARGS`
int run_command(const RunOptions& options, const std::vector<std::string>& arguments);

// The rest of `cordon run`. `cordon start` and `cordon shell` make a configuration, and hand it over here.
int run_configuration(Config config, const RunOptions& options);

}  // namespace cordon::inspector
