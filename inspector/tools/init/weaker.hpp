// Cordon never falls back by itself, so what this host needs is written where the operator will see it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::inspector {

// A key of [sandbox] without which no run starts here.
struct WeakerOption {
    std::string_view key, value, why;

    [[nodiscard]] std::string toml() const;
};

[[nodiscard]] std::vector<WeakerOption> weaker_options();

}  // namespace cordon::inspector
