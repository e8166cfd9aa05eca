// A declared scope, and the evidence that has been joined to it.
#pragma once

#include <array>

#include "inspector/config/table.hpp"

namespace cordon::inspector {

enum Claim : std::uint8_t { authorization, correlation, observation, mediation };
inline constexpr std::array<std::string_view, 4> claim_names{"authorization", "correlation", "observation",
                                                             "mediation"};

// The operator's word on this very effect. Nothing checks it.
struct Assertion {
    Claim claim;
    bool holds;
    std::string source;
};

// A generic canary probe of the same kind of path.
struct Analogue {
    std::string probe, status;
};

struct EffectPath {
    std::string name, kind, description;
    std::vector<Assertion> assertions;
    std::vector<Analogue> analogues;
};

// The operator's word that these paths are all that there are.
struct Inventory {
    std::vector<std::string> paths;  // Sorted.
    bool holds;
    std::string source;
};

struct Scope {
    std::string effect, description, boundary;
    std::vector<EffectPath> paths;  // Sorted by name.
    std::vector<Inventory> inventories;
};

[[nodiscard]] Scope read_scope(const std::string& path);
// From the JSON of `cordon selftest`, or the operator's own.
void join_evidence(Scope& scope, const std::string& path);

}  // namespace cordon::inspector
