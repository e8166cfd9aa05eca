// Compares values as a server would that converts an argument to the type that it expects. This is not
// Cedar's own behaviour, in which values of different types are never equal.
#pragma once

#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

// If either side is or holds a number or a flag, then whatever spells one gets a single form, on both sides.
// So 100 meets "100" and 100.0, and true meets "true" and 1. Where there are only strings they stay as they
// are, since "007" and "7" can be different names. Values that were equal stay equal.
void convert_for_comparison(Value& left, Value& right);

}  // namespace cordon::cedar
