#pragma once

#include <string>

#include "inspector/tools/commands.hpp"

namespace cordon::inspector {

int login_command(const Options& options, const std::string& server);
int logout_command(const Options& options, const std::string& server);

}  // namespace cordon::inspector
