#pragma once

#include <span>
#include <string>

namespace cordon::applier {

int apply(std::span<const std::string> arguments);

}  // namespace cordon::applier
