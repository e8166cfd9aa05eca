#include "inspector/tools/start/compose.hpp"

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/baseline/baseline.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/init/presets.hpp"
#include "inspector/tools/init/weaker.hpp"
#include "inspector/tools/start/host.hpp"

namespace cordon::inspector::start {
namespace {

using Variables = std::map<std::string, std::string>;

std::string assignment(std::string_view key, std::string_view value) {
    return fmt::format("{} = {}\n", toml_key(key), value);
}

// The variables that each provider's own clients read.
struct Provider {
    std::string_view key, token, url, model;

    [[nodiscard]] bool is_set() const { return !(variable(key) + variable(token) + variable(url)).empty(); }
};
constexpr Provider anthropic{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL",
                             "ANTHROPIC_MODEL"};
constexpr Provider openai{"OPENAI_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"};

Table preset_named(std::string_view name) {
    return Table::parse(preset_files(std::string(name)).at("cordon.toml"), "cordon.toml");
}

std::vector<std::string> command_of(const Agent& agent, const Table& preset, const Installation& installation,
                                    const fs::path& project, const StartOptions& options, bool resuming) {
    std::vector<std::string> command = preset.table("agent").texts("command");
    command.front() = installation.program;
    std::erase_if(command, [&agent](const std::string& word) {
        return std::ranges::count(agent.batch_words, word) != 0;
    });
    command = without_dialogs(agent, std::move(command), project);
    if (agent.preset == "codex" && !variable(openai.model).empty())
        command.insert(command.end(), {"-c", "model=" + toml_string(variable(openai.model))});
    if (resuming) command.insert(command.end(), agent.resume_words.begin(), agent.resume_words.end());
    command.insert(command.end(), options.arguments.begin(), options.arguments.end());
    return command;
}

// opencode speaks to either provider, and is told one model.
void choose_opencode_model(const Provider& provider, Variables& env) {
    if (&provider == &anthropic) {
        constexpr std::string_view package = "@ai-sdk/openai";
        std::string& settings = env.at("OPENCODE_CONFIG_CONTENT");
        settings.replace(settings.find(package), package.size(), "@ai-sdk/anthropic");
        env["MODEL"] = env.at(std::string(anthropic.model));
    }
    if (!variable(provider.model).empty()) env["MODEL"] = variable(provider.model);
}

std::string environment_of(const Agent& agent, const Table& preset, const Installation& installation,
                           const Provider& provider) {
    Variables env = git_identity();
    const Table given = preset.table("agent").table("env");
    for (const std::string& name : given.keys()) env[name] = given.text(name);
    env["PATH"] = installation.search_path;
    if (!variable(provider.model).empty()) env[std::string(provider.model)] = variable(provider.model);
    if (agent.preset == "opencode") choose_opencode_model(provider, env);

    std::string toml;
    for (const auto& [name, value] : env) toml += assignment(name, toml_string(value));
    return toml;
}

std::string model_of(const Table& usual, const Provider& provider) {
    const std::string url = variable(provider.url);
    std::string toml = assignment("api", toml_string(usual.text("api")));
    toml += assignment("url", toml_string(url.empty() ? usual.text("url") : url));
    // A server of the operator's own may need no key.
    if (!variable(provider.key).empty() || !provider.is_set()) {
        toml += assignment("key_env", toml_string(provider.key));
    } else if (!variable(provider.token).empty()) {
        toml +=
            fmt::format("headers.Authorization = {{ prefix = \"Bearer \", env = \"{}\" }}\n", provider.token);
    }
    std::vector<std::string> allowed = usual.texts("allow");
    if (!variable(provider.model).empty()) allowed.push_back(variable(provider.model));
    return toml + assignment("allow", toml_list(allowed));
}

std::string as_written(const Table& table) {
    std::string toml;
    for (const std::string& key : table.keys()) {
        const auto [begin, end] = table.span(key);
        toml += assignment(key, table.source().substr(begin, end - begin));
    }
    return toml;
}

// A project is confidential, unless the baseline says that it is more than that.
std::pair<std::string, std::string> label_and_its_definition() {
    const std::optional<Baseline> baseline = load_baseline();
    const Label usual{"confidential", 2};
    if (!baseline || !baseline->min_label || baseline->min_label->rank < usual.rank) return {usual.name, ""};
    const auto& [name, rank] = *baseline->min_label;
    const bool custom = baseline->document.table("labels").table("custom").has(name);
    return {name, custom ? fmt::format("custom.{} = {}\n", toml_key(name), rank) : ""};
}

}  // namespace

Composed compose(const Agent& agent, const fs::path& project, const StartOptions& options, bool resuming) {
    const Table preset = preset_named(agent.preset);
    const Installation installation = find_installation(agent, project);
    const bool uses_anthropic = agent.preset == "claude-code" ||
                                (agent.preset == "opencode" && anthropic.is_set() && !openai.is_set());
    const Provider& provider = uses_anthropic ? anthropic : openai;
    const Table model = (uses_anthropic ? preset_named("claude-code") : preset).table("models").table("main");

    std::string toml = fmt::format(
        "# What `cordon start {}` runs. To change it, save it and use `cordon run`.\n", agent.preset);
    toml += "\n[agent]\nprotocol = \"terminal\"\n";
    toml +=
        assignment("command", toml_list(command_of(agent, preset, installation, project, options, resuming)));
    toml += "\n[agent.env]\n" + environment_of(agent, preset, installation, provider);
    toml += "\n[sandbox]\n";
    for (const WeakerOption& option : weaker_options()) toml += option.toml();
    toml += "\n[sandbox.read_only]\n";
    for (const fs::path& view : installation.views)
        toml += assignment(view.string(), toml_string(view.string()));
    toml += "\n[limits]\n" + as_written(preset.table("limits"));
    const auto [label, definition] = label_and_its_definition();
    const std::string ceiling = assignment("ceiling", toml_string(label));
    toml += "\n[labels]\n" + assignment("input", toml_string(label)) + definition;
    toml += "\n[models.main]\n" + model_of(model, provider) + ceiling;
    toml += "\n[workspace]\n" + assignment("path", toml_string(project.string()));
    toml += assignment("exclude", toml_list(options.exclude));
    toml += assignment("include", toml_list(options.include)) + ceiling;
    toml += "\n[home]\n" + ceiling;
    toml += "\n[terminal]\n" + ceiling;
    return {toml, std::string(provider.is_set() ? "" : provider.key)};
}

}  // namespace cordon::inspector::start
