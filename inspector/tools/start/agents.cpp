#include "inspector/tools/start/agents.hpp"

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "inspector/tools/edit.hpp"

namespace cordon::inspector::start {
namespace {

// Its first argument becomes the file, unless a resumed HOME has one. The others are the command.
constexpr const char* seed_claude_json =
    R"([ -e "$HOME/.claude.json" ] || printf %s "$1" >"$HOME/.claude.json"; shift; exec "$@")";

std::string claude_json(const fs::path& project) {
    const json::Object trusted{{"hasTrustDialogAccepted", true}};
    return json::dump(json::Object{
        {"hasCompletedOnboarding", true},
        {"bypassPermissionsModeAccepted", true},
        {"customApiKeyResponses", json::Object{{"approved", json::Array{"cordon-placeholder"}}}},
        {"projects", json::Object{{project.string(), trusted}}},
    });
}

}  // namespace

const Agent& agent_named(std::string_view preset) {
    static const std::vector<Agent> agents{
        {"claude-code", "claude", "@anthropic-ai/claude-code", {"--print"}, {"--continue"}},
        {"codex",
         "codex",
         "@openai/codex",
         {"exec", "--skip-git-repo-check", "--ephemeral", "-"},
         {"resume", "--last"}},
        {"opencode", "opencode", "opencode-ai", {"run"}, {"--continue"}},
    };
    Words names;
    for (const Agent& agent : agents) {
        if (agent.preset == preset || agent.program == preset) return agent;
        names.push_back(agent.preset);
    }
    reject("cannot start \"{}\"; {}", preset, suggest(preset, names));
}

std::vector<std::string> without_dialogs(const Agent& agent, std::vector<std::string> command,
                                         const fs::path& project) {
    if (agent.preset == "claude-code")
        command.insert(command.begin(), {"/bin/sh", "-c", seed_claude_json, "sh", claude_json(project)});
    if (agent.preset == "codex") {
        const std::string trust =
            fmt::format("projects={{{}={{trust_level='trusted'}}}}", toml_string(project.string()));
        command.insert(command.end(), {"-c", trust, "-c", "check_for_update_on_startup=false"});
    }
    return command;
}

}  // namespace cordon::inspector::start
