#pragma once

#include <span>
#include <string>

namespace cordon::collector {

int collect(std::span<const std::string> arguments);

}  // namespace cordon::collector
