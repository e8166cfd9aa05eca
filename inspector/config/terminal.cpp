#include "inspector/config/terminal.hpp"

#include <unistd.h>

#include <algorithm>

#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

// The operator's TERM, if programs in the sandbox will find its description.
std::string terminal_type() {
    const char* given = std::getenv("TERM");
    const std::string type = given != nullptr ? given : "";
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
    // Rules and audit rows know a sink by its alias alone.
    for (const char* section : {"tools", "models", "http"}) {
        if (root.table(section).has("terminal"))
            root.table(section).fail("terminal", "this alias is the terminal's; choose another");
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

void use_shell(const Table& root, Config& config) {
    Plan& plan = config.plan;
    // The result would have been printed on this terminal, so its ceiling is the operator's word on it too.
    if (!plan.terminal && plan.result)
        plan.terminal = SinkPlan{.alias = "terminal", .name = "terminal", .ceiling = plan.result->ceiling};
    if (!plan.terminal)
        root.fail("terminal",
                  "a shell's screen is a sink; add [terminal] with a ceiling, such as \"confidential\"");
    fit_to_terminal(root, config);
    config.agent.command = {::access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh"};
    config.agent.env.try_emplace("PS1", Variable{"cordon:$PWD$ "});
}

}  // namespace cordon::inspector
