#include "inspector/config/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "common/json/json.hpp"
#include "common/protocol/ports.hpp"
#include "inspector/config/aliases.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/host/environment.hpp"

namespace cordon::inspector {
namespace {

// The operator's TERM, if programs in the sandbox will find its description.
std::string terminal_type() {
    const std::string type = environment_value("TERM");
    const auto describes = [&type](const fs::path& folder) {
        return ::access((folder / type.substr(0, 1) / type).c_str(), R_OK) == 0;
    };
    const bool known =
        !type.empty() && std::ranges::any_of(Words{"/usr/share/terminfo", "/lib/terminfo"}, describes);
    return known ? type : "xterm-256color";
}

void fit_to_terminal(const Table& root, Config& config) {
    if (config.docker) {
        root.table("sandbox").fail(
            "runtime",
            "a terminal needs \"bubblewrap\": nothing may ask Docker to resize one once data is in");
    }
    config.plan.protocol = Protocol::terminal;
    config.plan.stream_result = false;
    config.plan.terminal.value().trusted = true;  // What is typed is the input, whose own trust covers it.
    auto& env = config.agent.env;
    env.try_emplace("TERM", Variable{terminal_type()});
    env.try_emplace("LANG", Variable{"C.UTF-8"});
    if (const char* colours = std::getenv("COLORTERM")) env.try_emplace("COLORTERM", Variable{colours});
}

}  // namespace

void read_terminal(const Table& root, Config& config) {
    if (root.has("terminal")) {
        root.table("terminal").only({"ceiling"});
        config.plan.terminal = read_sink(root.table("terminal"), "terminal", config.plan);
    }
    if (config.plan.protocol != Protocol::terminal) return;
    if (!config.plan.terminal) {
        root.table("agent").fail(
            "protocol", "the screen is a sink; add [terminal] with a ceiling, such as \"confidential\"");
    }
    fit_to_terminal(root, config);
}

void read_ports(const Table& root, Plan& plan) {
    if (!root.has("ports")) return;
    const Table table = root.table("ports");
    table.only({"forward", "ceiling"});
    table.require("forward", "[3000]");
    Ports ports{read_sink(table, "ports", plan)};
    ports.sink.trusted = true;  // What the operator's browser sends is input, whose own trust covers it.
    const json::Value given = json::parse(table.json_text()).value_or(json::Value());
    const json::Array& numbers = given["forward"].array();
    if (numbers.empty() || numbers.size() > ports::max_ports)
        table.fail("forward",
                   fmt::format("must be a list of 1 to {} ports, such as [3000]", ports::max_ports));
    for (const json::Value& number : numbers) {
        const std::int64_t port = number.integer().value_or(0);
        if (port < 1 || port > std::numeric_limits<std::uint16_t>::max())
            table.fail("forward", "each must be a whole number from 1 to 65535, without quotes");
        if (port == loopback_port)
            table.fail("forward",
                       fmt::format("port {} is Cordon's own in the sandbox; choose another", port));
        if (std::ranges::count(ports.forward, port) == 0)
            ports.forward.push_back(static_cast<std::uint16_t>(port));
    }
    plan.ports = std::move(ports);
}

void use_shell(const Table& root, Config& config) {
    Plan& plan = config.plan;
    // The result would have been printed on this terminal, so its ceiling is the operator's word on it too.
    if (!plan.terminal && plan.result)
        plan.terminal = SinkPlan{.alias = "terminal", .name = "terminal", .ceiling = plan.result->ceiling};
    if (!plan.terminal)
        root.fail("terminal",
                  "a shell's screen is a sink; add [terminal] with a ceiling, such as \"confidential\"");
    fit_to_terminal(root, config);
    check_aliases(config);
    config.agent.command = {::access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh"};
    config.agent.env.try_emplace("PS1", Variable{"cordon:$PWD$ "});
}

}  // namespace cordon::inspector
