#pragma once

#include "inspector/commands/commands.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

// `cordon run … -- ARGS`
int run_command(const Options& options, const std::vector<std::string>& arguments);

// `cordon run`, from where its configuration has been read.
int run_configuration(Config config, const Options& options);

}  // namespace cordon::inspector
