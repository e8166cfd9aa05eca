// The sections that shape the agent's sandbox and the run as a whole.
#include <algorithm>
#include <tuple>

#include "common/text/failure.hpp"
#include "inspector/config/aliases.hpp"
#include "inspector/config/hidden.hpp"
#include "inspector/config/http.hpp"
#include "inspector/config/interpreter.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/config/terminal.hpp"

namespace cordon::inspector {
namespace {

void check_agent_files(const Table& files) {
    for (const std::string& name : files.keys()) {
        const fs::path path = name;
        if (!path.has_filename() || path.is_absolute() || name.starts_with('~') ||
            std::ranges::count(path, "..") != 0)
            files.fail(name, R"(the key is a file's path inside HOME, such as ".agent/settings.json")");
        // Each travels in a variable, and the kernel takes none of 128 KiB.
        if (files.text(name).size() > (120 << 10))
            files.fail(name, "is larger than 120 KiB; show it with sandbox.read_only");
    }
}

void read_agent(const Table& table, Config& config) {
    table.only({"command", "protocol", "env", "workdir", "name", "resume", "arguments", "files"});
    // These are used when a run starts, and a mistake in them should not wait until then.
    for (const char* key : {"resume", "arguments"}) std::ignore = table.texts(key);
    check_agent_files(table.table("files"));
    config.agent = read_program(table);
    config.plan.protocol = static_cast<Protocol>(table.choice("protocol", {"frames", "text", "terminal"}));
    config.agent.workdir = table.text("workdir", sandbox_home);
    if (!config.agent.workdir.is_absolute())
        table.fail("workdir", "must be an absolute path inside the sandbox");
    for (const auto& [name, value] : config.agent.env) {
        if (value.secret.given())
            table.table("env").fail(name,
                                    "no secret enters the agent's sandbox; give it to a server or a model");
    }
}

void add_loopback_variables(Config& config) {
    const std::string base = fmt::format("http://127.0.0.1:{}", loopback_port);
    auto& env = config.agent.env;
    env.try_emplace("CORDON_MCP_URL", Variable{base + "/mcp"});
    const auto point_at_loopback = [&](const ApiInfo& api) {
        env.try_emplace(std::string(api.url_variable), Variable{base + std::string(api.url_path)});
        if (!api.key_variable.empty())
            env.try_emplace(std::string(api.key_variable), Variable{"cordon-placeholder"});
    };
    // An agent may count on these two, whatever is configured.
    for (const ApiInfo& api : apis) {
        if (api.name == "openai-chat" || api.name == "anthropic-messages") point_at_loopback(api);
    }
    for (const Model& model : config.plan.models) point_at_loopback(info(model.api));
}

void read_views(const Table& views, Config& config) {
    for (const std::string& name : views.keys()) {
        Grant view = read_grant(views, name, views.text(name));
        if (!name.starts_with('/'))
            views.fail(name, "the key is the absolute path inside the sandbox, such as \"/agent\"");
        view.target = views.resolve(name, name);
        // The gate must run none of the agent's code, so what the loader reads stays the host's.
        const std::string target = view.target;
        const Words system{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/proc", "/dev", "/.cordon"};
        if (std::ranges::any_of(system, [&](auto folder) { return is_within(target, folder); }) ||
            target == "/" || target == "/etc" || target.starts_with("/etc/ld.so") || target == "/tmp" ||
            is_within(sandbox_home, target)) {
            views.fail(name,
                       "would hide a part of the sandbox itself; choose another path, such as \"/agent\"");
        }
        config.agent.grants.push_back(std::move(view));
    }
}

void read_sandbox(const Table& table, Config& config) {
    table.only({"runtime", "image", "socket", "read_only", "cgroup", "piped_core_handler"});
    config.docker = table.choice("runtime", {"bubblewrap", "docker"}) == 1;
    config.cgroup_required = table.choice("cgroup", {"required", "if-available"}) == 0;
    config.pin_core_limit = table.choice("piped_core_handler", {"refuse", "pin-limit"}) == 1;
    if (!config.docker) {
        for (const char* key : {"image", "socket"}) {
            if (table.has(key)) table.fail(key, "needs runtime = \"docker\"");
        }
        return read_views(table.table("read_only"), config);
    }
    if (table.has("read_only"))
        table.fail("read_only", "a container gets no host files; put them in the image");
    if (config.pin_core_limit) {
        table.fail("piped_core_handler",
                   "\"pin-limit\" cannot cover Docker's daemon, which relays payload; use bubblewrap");
    }
    table.require("image", "\"sha256:…\"");
    config.image = table.text("image");
    if (config.image.size() != 71 || !config.image.starts_with("sha256:") ||
        config.image.find_first_not_of("0123456789abcdef", 7) != std::string::npos) {
        const bool plain = config.image.find_first_of(" '\"$`;&|<>()\\\n") == std::string::npos;
        table.fail("image",
                   "must be an image ID, since a tag can move; print it with: docker image inspect --format "
                   "'{{.Id}}' " +
                       (plain ? config.image : "NAME"));
    }
    const std::string socket = table.text("socket", "/var/run/docker.sock");
    if (socket.contains("://") && !socket.starts_with("unix://"))
        table.fail("socket", "must be the path of a local Unix socket");
    config.docker_socket = table.resolve("socket", socket.substr(socket.starts_with("unix://") ? 7 : 0));
}

// A container gets an empty /tmp and an empty HOME, which cover whatever its image has there.
void check_command_is_in_sight(const Table& table, const Program& agent) {
    std::vector<fs::path> needed;
    if (agent.command[0].contains('/')) needed.push_back(agent.workdir / agent.command[0]);
    if (is_interpreter(agent.command[0]) && agent.script().starts_with('/'))
        needed.emplace_back(agent.script());
    Words covered{"/tmp"};
    if (!table.has("files")) covered.emplace_back(sandbox_home);  // `files` may write a script into HOME.
    for (const fs::path& path : needed) {
        for (const std::string_view folder : covered) {
            if (!is_within(path.lexically_normal(), folder)) continue;
            table.fail("command",
                       fmt::format("{} cannot start, since a container gets an empty {} that hides what its "
                                   "image has there; put it elsewhere in the image, such as under /opt",
                                   path.lexically_normal().string(), folder));
        }
    }
}

void read_limits(const Table& table, Plan& plan) {
    table.only({"duration", "call_timeout", "greeting", "model_idle", "model_total", "memory", "tmp",
                "processes", "calls", "tokens", "input", "frame", "output", "stderr"});
    constexpr std::uint64_t mib = 1 << 20, tib = mib * mib;
    Limits& limits = plan.limits;
    limits.duration = table.duration("duration", limits.duration);
    limits.call_timeout = table.duration("call_timeout", limits.call_timeout);
    // Whoever allows a call little time does not want a long wait for a mute server either.
    limits.greeting =
        table.duration("greeting", std::clamp(limits.call_timeout, Millis(5000), limits.greeting));
    limits.model_idle = table.duration("model_idle", limits.model_idle);
    limits.model_total = table.duration("model_total", limits.duration);
    limits.memory = table.bytes("memory", limits.memory, 8 * mib, 16 * tib);
    limits.tmp = table.bytes("tmp", limits.tmp, 4096, tib);
    limits.processes = table.count("processes", limits.processes, 4, 1'000'000);
    limits.calls = table.count("calls", limits.calls, 0, 1'000'000'000);
    if (table.has("tokens")) limits.tokens = table.count("tokens", 0, 0, tib);
    // One of these must be parsed, or digested, well within the lease.
    limits.input = table.bytes("input", limits.input, 1, 128 * mib);
    limits.frame = table.bytes("frame", limits.frame, 64, 128 * mib);
    limits.output = table.bytes("output", limits.output, 1, tib);
    limits.stderr_bytes = table.bytes("stderr", limits.stderr_bytes, 0, tib);
}

void read_oversight(const Table& root, Plan& plan) {
    if (root.has("policy")) {
        const Table policy = root.table("policy");
        policy.only({"files", "workflow_id", "params"});
        policy.require("files", "[\"policy.cedar\"]");
        plan.workflow_id = policy.text("workflow_id");
        for (const std::string& name : policy.texts("params")) {
            check_name(policy, name);
            if (std::ranges::count(plan.parameters, name, &Parameter::name) != 0)
                policy.fail("params", "names \"" + name + "\" twice; remove one");
            plan.parameters.push_back({name});
        }
        plan.policy_files.emplace();
        for (const std::string& file : policy.texts("files"))
            plan.policy_files->push_back(read_grant(policy, "files", file).source);
    }
    plan.telemetry = read_telemetry(root);
}

}  // namespace

std::optional<Endpoint> read_telemetry(const Table& root) {
    if (!root.has("telemetry")) return std::nullopt;
    const Table table = root.table("telemetry");
    table.only({"otlp", "headers", "ca_file", "proxy"});
    Endpoint collector = read_endpoint(table, "otlp");
    while (collector.url.ends_with('/')) collector.url.pop_back();
    if (!collector.url.ends_with("/v1/traces")) collector.url += "/v1/traces";
    return collector;
}

Config read_config(const Table& root, const std::string& path, Pins pins) {
    root.only({"agent",      "sandbox",   "limits",    "labels", "servers",   "tools",
               "prompts",    "resources", "models",    "http",   "hidden",    "result",
               "stderr",     "terminal",  "ports",     "policy", "telemetry", "audit",
               "transcript", "approvals", "workspace", "home"});
    Config config{.file = root.folder() / fs::path(path).filename(), .document = root};
    read_agent(root.table("agent"), config);
    read_sandbox(root.table("sandbox"), config);
    if (config.docker) check_command_is_in_sight(root.table("agent"), config.agent);
    read_limits(root.table("limits"), config.plan);
    read_servers(root, config, pins);
    read_sinks(root, config.plan);
    add_loopback_variables(config);
    read_http_sinks(root, config);
    read_hidden(root, config.plan);
    read_terminal(root, config);
    read_ports(root, config.plan);
    read_workspace(root, config);
    check_aliases(config);
    read_oversight(root, config.plan);
    read_evidence(root, config);
    return config;
}

}  // namespace cordon::inspector
