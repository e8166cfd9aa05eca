// A checked configuration: what the inspector builds, and the plan that gatewayd enforces.
#pragma once

#include <map>

#include "common/protocol/plan.hpp"
#include "inspector/config/table.hpp"
#include "inspector/config/workspace.hpp"

namespace cordon::inspector {

inline constexpr const char* sandbox_home = "/home/agent";

// A host path shown inside a sandbox.
struct Grant {
    fs::path source;  // Canonical.
    fs::path target;
    bool writable = false;
    std::string origin;
};

struct Variable {
    std::string text;
    Secret secret;  // If given, its value follows the text.
};

struct Program {
    std::vector<std::string> command;
    std::map<std::string, Variable> env;
    fs::path workdir;
    std::vector<Grant> grants;

    // The first argument, if there is one.
    [[nodiscard]] std::string script() const { return command.size() > 1 ? command[1] : ""; }
};

struct StdioServer {
    std::size_t index = 0;  // In Plan::servers.
    Program program;
    fs::path measure;  // Empty: the executable.
    bool unmeasured = false, network = false;
    uid_t uid = 0;  // These two hold only if root starts the run.
    gid_t gid = 0;
};

struct Baseline;

struct Config {
    Plan plan;
    fs::path file;
    std::string sha256;                 // Of its text.
    fs::path sign_key, recipient_file;  // Empty without receipts, and without a transcript.
    std::string sign_key_origin;
    fs::path parameters_file;  // From the command line, if it has one.
    Program agent;
    uid_t agent_uid = uids::agent;  // And gid, if root starts the run. The launch gives each run its own.
    bool docker = false;
    std::string image;
    fs::path docker_socket;
    bool cgroup_required = true;
    bool pin_core_limit = false;
    std::vector<StdioServer> stdio_servers;
    Workspace workspace;
    Resumed resumed;
    std::string agent_name, run_name;          // For `ps`, and for finding the run.
    std::vector<Parameter> tags;               // From --tag.
    std::optional<Table> document;             // What all this was read from.
    std::shared_ptr<const Baseline> baseline;  // The organisation's, once it has been applied.
};

// `pin` reads configurations that have no digests yet.
enum class Pins : std::uint8_t { required, optional };

[[nodiscard]] Config read_config(const Table& root, const std::string& path, Pins pins = Pins::required);
[[nodiscard]] inline Config load_config(const std::string& path, Pins pins = Pins::required) {
    return read_config(Table::load(path), path, pins);
}

// Those of the agent and of every server.
[[nodiscard]] std::vector<Grant> all_grants(const Config& config);

// The run's own streams, where they are files.
struct Streams {
    fs::path input, output, errors;
};

// Rejects a grant that would show a sandbox the state folder or a key file, show a server the run's
// streams, or let one rewrite the configuration.
void check_exposure(const Config& config, const fs::path& state, const Streams& streams);

[[nodiscard]] bool is_within(const fs::path& path, const fs::path& folder);

}  // namespace cordon::inspector
