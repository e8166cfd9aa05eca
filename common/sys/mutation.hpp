// Switches that remove one control, so that tests can show what the control prevents.
// Only the mutant executables of a test build define CORDON_MUTANT; elsewhere these are constant false.
#pragma once

#ifdef CORDON_MUTANT
#include <cstdlib>
#include <string>

namespace cordon {
// Read before main, which may wipe the environment.
inline const std::string mutations = [] {
    const char* list = std::getenv("CORDON_MUTATE");
    return std::string(list != nullptr ? list : "");
}();
}  // namespace cordon

#define MUTATED(name) (("," + ::cordon::mutations + ",").contains("," #name ","))
#else
#define MUTATED(name) false
#endif
