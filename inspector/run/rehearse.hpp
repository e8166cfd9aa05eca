// A run without data: builds every sandbox, greets every server, and admits nothing.
#pragma once

#include "common/failure.hpp"
#include "common/json.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

struct Rehearsal {
    std::vector<std::pair<std::string, std::string>> steps;  // Those that succeeded, with a detail each.
    std::optional<Failure> failure;
    // Both in the plan's order; empty if the servers were never greeted.
    json::Array servers;      // {version, trouble}
    json::Array tools;        // {closed, digest}
    json::Array unpermitted;  // "result" and "stderr", if the policy denies them an empty call.
    std::map<std::string, std::string> server_errors;  // Their stderr, by name.
};

[[nodiscard]] Rehearsal rehearse(Config config, const fs::path& state);

}  // namespace cordon::inspector
