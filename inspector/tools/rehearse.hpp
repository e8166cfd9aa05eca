// A run without data: builds every sandbox, greets every server, and admits nothing.
#pragma once

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

struct Rehearsal {
    std::vector<std::pair<std::string, std::string>> steps;  // Those that succeeded, with a detail each.
    std::optional<Failure> failure;
    std::vector<std::string> unreadable;  // Warnings about granted files.
    // Both in the plan's order; empty if the servers were never greeted.
    json::Array servers;    // {version, trouble}
    json::Array tools;      // {closed, digest}
    json::Array unaliased;  // {server, name, digest} of each listed tool that has no alias.
    json::Array mistakes;   // {text, refuses_run} for each likely mistake in the policy.
    json::Value found;      // All of the guard's findings, these four included.
};

// What is wrong with a server or a tool, with the fix; nothing if it is fine.
[[nodiscard]] std::string server_fault(const Plan& plan, const Rehearsal& found, std::size_t server);
[[nodiscard]] std::string tool_fault(const Plan& plan, const Rehearsal& found, std::size_t tool);

[[nodiscard]] Rehearsal rehearse(Config config, const fs::path& state);

}  // namespace cordon::inspector
