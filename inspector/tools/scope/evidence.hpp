// A declared scope, and the evidence that has been joined to it.
#pragma once

#include <array>

#include "inspector/config/table.hpp"

namespace cordon::inspector {

enum Claim : std::uint8_t { authorization, correlation, observation, mediation };
inline constexpr std::array<std::string_view, 4> claim_names{"authorization", "correlation", "observation",
                                                             "mediation"};

// Evidence on this very effect: the operator's word, which nothing checks, or a run's verified receipt.
struct Assertion {
    Claim claim;
    bool holds;
    std::string source;
    std::string_view origin = "operator";
};

// A generic canary probe of the same kind of path.
struct Analogue {
    std::string probe, status;
};

struct EffectPath {
    std::string name, kind, description;
    std::string sink;  // Of a path through the gateway.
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
// From the JSON of `cordon selftest`, the operator's own, or a receipt that the public key in `key` signed.
void join_evidence(Scope& scope, const std::string& path, const std::string& key);

}  // namespace cordon::inspector
