#include "inspector/tools/start/compose.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ctime>

#include "inspector/baseline/baseline.hpp"
#include "inspector/tools/init/weaker.hpp"
#include "inspector/tools/profile/choice.hpp"
#include "inspector/tools/profile/preset.hpp"
#include "inspector/tools/start/guard_hooks.hpp"
#include "inspector/tools/start/installation.hpp"
#include "inspector/tools/start/registries.hpp"
#include "inspector/tools/start/route.hpp"
#include "inspector/tools/start/servers.hpp"

namespace cordon::inspector::start {
namespace {

using profile::list_of;
using profile::place;

constexpr std::size_t most_named = 12;

// A project is confidential, unless the baseline says that it is more than that.
json::Value labels_of_a_project() {
    const std::optional<Baseline> baseline = load_baseline();
    const Label usual{"confidential", 2};
    if (!baseline || !baseline->min_label || baseline->min_label->rank < usual.rank)
        return json::Object{{"input", usual.name}};
    const auto& [name, rank] = *baseline->min_label;
    json::Value labels = json::Object{{"input", name}};
    if (baseline->document.table("labels").table("custom").has(name)) place(labels, {"custom", name}) = rank;
    return labels;
}

// Whoever names only an author still expects to be able to commit.
void complete_git_identity(json::Value& env) {
    for (const std::string part : {"NAME", "EMAIL"}) {
        if (env["GIT_COMMITTER_" + part].is_null() && env["GIT_AUTHOR_" + part].is_string())
            env.set("GIT_COMMITTER_" + part, env["GIT_AUTHOR_" + part]);
    }
}

json::Value agent_table(const profile::Profile& agent, const profile::Choice& choice, const SetUp& set_up,
                        Views& views) {
    Toolchains toolchains(views);
    Strings command = agent.texts("arguments");
    command.insert(command.begin(), show_installation(agent, views, toolchains));
    toolchains.add_users_path();

    json::Value env = toolchains.environment();
    profile::merge(env, choice.env);
    profile::merge(env, set_up.env);
    complete_git_identity(env);

    json::Value settings = set_up.files;
    profile::merge(settings, choice.after);
    json::Value files = agent["files"];
    for (const auto& [name, tree] : settings.object()) files.set(name, profile::settings_text(name, tree));
    return json::Object{{"name", agent.name},        {"protocol", "terminal"}, {"command", list_of(command)},
                        {"resume", agent["resume"]}, {"env", std::move(env)},  {"files", std::move(files)}};
}

bool has_passed(std::string_view milliseconds) {
    std::int64_t moment = 0;
    return std::from_chars(milliseconds.begin(), milliseconds.end(), moment).ec == std::errc() &&
           moment > 0 && moment / 1000 <= std::time(nullptr);
}

void explain_login(const profile::Profile& agent, const profile::Choice& choice, const SetUp& set_up,
                   const Views& views, Composed& composed) {
    const Strings source = set_up.variables[choice.login].source;
    const std::string where = source.empty() ? '$' + choice.login : views.short_name(source[0]);
    if (has_passed(choice.expires)) {
        composed.obstacle = fmt::format(
            "the login in {} has expired, and Cordon refreshes none; run `{}` once outside Cordon, and start "
            "again",
            where, agent.text("program"));
    }
    composed.notices.push_back(
        fmt::format("your login stays in {}, outside the sandbox. Cordon passes it on with each model call, "
                    "and neither stores nor "
                    "refreshes it",
                    where));
}

std::string left_out_notice(Strings names, const Views& views) {
    // A server's entry says what to do, so it must not be among those that are only counted.
    std::ranges::stable_partition(names,
                                  [](const std::string& name) { return name.starts_with("your MCP"); });
    const std::size_t more = names.size() - std::min(names.size(), most_named);
    names.resize(names.size() - more);
    return fmt::format("left out: {}{}. Add what you need to {}, under [sandbox.read_only] or [agent.env]",
                       fmt::join(names, ", "),
                       more > 0 ? fmt::format(", and {} more that --print lists", more) : "",
                       views.short_name(start_file()));
}

std::string heading(const profile::Profile& agent, const Views& views) {
    std::string text = fmt::format(
        "# What `cordon start {}` runs. Saved in a file, it does the same under `cordon run`.\n", agent.name);
    for (const WeakerOption& option : weaker_options())
        text += fmt::format("# sandbox.{}: {}\n", option.key, option.why);
    for (std::string name : views.left_out()) {
        std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
        text += "# Left out: " + name + '\n';
    }
    return text;
}

// The person at this terminal also approves calls, in the panel, and looks at the agent's pages.
void add_what_the_operator_sees(json::Value& config, const std::vector<int>& ports) {
    if (!ports.empty()) {
        json::Array all = config["ports"]["forward"].array();
        all.insert(all.end(), ports.begin(), ports.end());
        place(config, {"ports", "forward"}) = std::move(all);
    }
    const json::Value ceiling = config["terminal"]["ceiling"];
    if (config["approvals"]["ceiling"].is_null()) place(config, {"approvals", "ceiling"}) = ceiling;
    if (config["ports"].is_object() && config["ports"]["ceiling"].is_null())
        place(config, {"ports", "ceiling"}) = ceiling;
}

}  // namespace

Composed compose(const profile::Profile& agent, const fs::path& project, const Additions& additions,
                 const Options& options, const StartOptions& asked) {
    Views views(project);
    SetUp set_up = bring_set_up(agent, views);
    profile::Choice choice = profile::choose(agent, set_up.variables);
    Composed composed;
    const bool has_own_key =
        std::ranges::any_of(additions.tree()["models"].object(),
                            [](const json::Member& model) { return names_a_key(model.value); });
    if (!choice.missing.empty() || (has_own_key && !choice.login.empty())) {
        if (!has_own_key && additions.tree()["models"]["main"]["url"].is_null())
            composed.obstacle = choice.missing;
        if (has_own_key || !composed.obstacle.empty()) set_up.variables.set(agent.text("key"), {"set"});
        choice = profile::choose(agent, set_up.variables);
    }
    if (!choice.login.empty()) explain_login(agent, choice, set_up, views, composed);

    json::Value config = json::Object{{"agent", agent_table(agent, choice, set_up, views)}};
    for (const WeakerOption& option : weaker_options())
        place(config, {"sandbox", std::string(option.key)}) = option.value;
    place(config, {"sandbox", "read_only"}) = views.table();
    config.set("limits", profile::usual_limits());
    config.set("labels", labels_of_a_project());
    const json::Value ceiling = config["labels"]["input"];
    for (json::Member& model : *choice.models.if_object()) {
        model.value.set("ceiling", ceiling);
        add_headers(model.value, set_up.variables, agent.text("headers"));
    }
    config.set("models", choice.models);
    config.set("workspace", json::Object{{"path", project.string()},
                                         {"exclude", json::Array{}},
                                         {"include", json::Array{}},
                                         {"ceiling", ceiling}});
    config.set("home", json::Object{{"carry", agent["carry"]}, {"ceiling", ceiling}});
    config.set("terminal", json::Object{{"ceiling", ceiling}});

    add_over(config, additions.tree());
    add_over(config, json::Object{{"workspace", json::Object{{"exclude", list_of(asked.exclude)},
                                                             {"include", list_of(options.include)}}}});
    add_what_the_operator_sees(config, asked.ports);
    if (asked.fresh) place(config, {"home", "carry"}) = json::Array{};
    if (!asked.arguments.empty()) {
        json::Array words = config["agent"]["arguments"].array();
        words.insert(words.end(), asked.arguments.begin(), asked.arguments.end());
        place(config, {"agent", "arguments"}) = std::move(words);
    }
    add_registries(config, set_up.variables, views);
    add_own_servers(config, agent, set_up, views, options.state);
    for (const char* section : {"models", "servers", "http"}) {
        if (!config[section].is_object()) continue;
        for (json::Member& endpoint : *config.find(section)->if_object())
            add_route(endpoint.value, set_up.variables);
    }

    if (composed.obstacle.empty())
        composed.obstacle = fault_in_guards(set_up.guards, config["sandbox"]["read_only"], views);
    if (!views.left_out().empty()) composed.notices.push_back(left_out_notice(views.left_out(), views));
    composed.toml = heading(agent, views) + profile::to_toml(config);
    return composed;
}

}  // namespace cordon::inspector::start
