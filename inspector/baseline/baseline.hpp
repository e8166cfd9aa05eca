// The organisation's baseline: root's file, which every run on this host obeys and can only make stricter.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/plan.hpp"
#include "inspector/baseline/destinations.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {

// No flag or variable names another, since whoever starts a run chooses those.
inline constexpr const char* baseline_path = "/etc/cordon/baseline.toml";

struct Baseline {
    Table document;
    std::string sha256;
    std::string policy_sha256;  // Of its policy files, one after another. Empty if it has none.
    std::vector<Label> labels;  // The built-in ones, and its own.
    std::optional<Label> min_label;
    std::vector<std::string> exclude;
    std::vector<std::string> allow;  // The weakening keys that a configuration may use.
    std::vector<Destination> destinations;
    std::optional<Endpoint> telemetry;
    BaselinePlan for_guard;

    // Refuses the run, in the name of the line that has this key.
    [[noreturn]] void forbid(std::string_view key, std::string_view problem) const;
};

// Nothing only if the kernel says that there is no such file. Every other trouble is a Failure.
[[nodiscard]] std::optional<Baseline> load_baseline();

// Reads it from a document whose owner has been checked.
[[nodiscard]] Baseline read_baseline(const Table& root);

}  // namespace cordon::inspector
