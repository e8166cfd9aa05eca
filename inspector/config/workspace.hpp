// [workspace]: the project of which the agent gets a private copy.
#pragma once

#include "common/json/json.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {

struct Config;

struct Workspace {
    enum class Method : std::uint8_t { automatic, overlay, copy };

    fs::path path;        // Canonical. Empty if the run has no workspace.
    fs::path repository;  // git's folder, if it lies outside `path`. The surveyor finds it.
    std::vector<std::string> exclude, include;
    std::optional<std::uint64_t> size;
    Method method = Method::automatic;
    bool agent_starts_here = true;
    std::string origin = "--workspace";
};

// What --resume takes from an earlier run.
struct Resumed {
    fs::path run;
    bool changes = false, home = false;
    bool asks = false;                  // Its changes wait for a person's approval.
    std::vector<std::string> only;      // From `home.carry`: the part of HOME to take. Empty for all of it.
    std::vector<fs::path> overlapping;  // More runs to take that part from.
    json::Value carry;                  // For the report.
};

// Reads [workspace] and [home], after [labels] and [sandbox].
void read_workspace(const Table& root, Config& config);

// The table's `exclude`. Rejects a pattern that can match nothing.
[[nodiscard]] std::vector<std::string> read_exclude(const Table& table);

// For --workspace. Without a [workspace] section, the changes get the input's label as their ceiling.
void use_workspace(Config& config, const fs::path& folder);

// Whether the agent is shown this canonical path as a part of its workspace.
[[nodiscard]] bool shows(const Workspace& workspace, const fs::path& path);

// Rejects a workspace that would show the agent `kept`, if that is not empty.
void check_not_shown(const Workspace& workspace, const fs::path& kept, std::string_view what);

// Puts a resumed run's patterns before the workspace's own, which can undo one with "!".
void keep_excluding(Workspace& workspace, std::vector<std::string> earlier);

// The gate must run none of the agent's code, so what the loader reads stays the host's.
[[nodiscard]] bool would_hide_the_sandbox(const fs::path& path);

}  // namespace cordon::inspector
