#pragma once

#include "common/sys/filter.hpp"
#include "gatewayd/reader/stored.hpp"

namespace cordon::reader {

[[nodiscard]] Filter reader_filter(Access access);
void confine_reader(const Filter& filter);

}  // namespace cordon::reader
