#include "inspector/tools/start/start.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/admit/screen.hpp"
#include "inspector/commands/agent.hpp"
#include "inspector/commands/run.hpp"
#include "inspector/config/terminal.hpp"
#include "inspector/console.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/tools/init/weaker.hpp"
#include "inspector/tools/start/compose.hpp"
#include "inspector/tools/start/servers.hpp"

namespace cordon::inspector {
namespace {

fs::path project_folder(const std::string& name) {
    std::error_code error;
    fs::path project = fs::canonical(name, error);
    if (error) reject("{}: {}; name the project's folder", name, error.message());
    if (!fs::is_directory(project))
        reject("{} is not a folder; name the project's folder, and put the agent's arguments after --", name);
    // The folder that a new terminal opens in, and the one that holds every credential.
    const fs::path home = fs::canonical(environment_value("HOME"), error);
    if (is_within(home, project)) {
        reject("{} holds your home folder, with your keys; change to the project's folder, or name it",
               project.string());
    }
    return project;
}

void say_what_holds(const Config& config) {
    std::vector<std::string> places;
    const auto add = [&places](const std::string& place) {
        if (std::ranges::count(places, place) == 0) places.push_back(place);
    };
    for (const Model& model : config.plan.models) add(model.endpoint.url);
    for (const Server& server : config.plan.servers) add("the server " + server.name);
    bool has_registries = false;
    for (const HttpSink& sink : config.plan.http) {
        const bool is_registry = sink.endpoint.registry != Registry::none;
        has_registries = has_registries || is_registry;
        if (!is_registry || admits(sink.sink.ceiling, config.plan.input_label)) add(sink.endpoint.url);
    }
    if (const auto& ports = config.plan.ports) {
        for (const std::uint16_t port : ports->forward)
            add(fmt::format("your browser at http://localhost:{}", port));
    }
    add("this terminal");
    complain(fmt::format(
        "data may go only to {}, and its work and HOME, kept on this host{}", fmt::join(places, ", "),
        has_registries ? "; registries see which locked or approved packages it fetches" : ""));
    if (config.plan.ports)
        complain(
            "a page of the agent's that you open can send data on, by leading your browser to another site");
    std::string taken;
    for (const WeakerOption& option : weaker_options())
        taken += fmt::format("{} = \"{}\". {} ", option.key, option.value, option.why);
    complain("weaker options taken for this host: " + (taken.empty() ? "none" : taken));
}

// Its folder is where a secret's command runs, so that must not be the project.
Config read_composed(const std::string& toml, const std::string& agent, const start::Additions& additions) {
    const std::string name = "/cordon start " + agent;
    try {
        Config config = read_config(Table::parse(toml, name), name);
        // `apply` guards this file, should it lie in the project.
        if (!additions.files().empty()) config.file = additions.files().back();
        for (Server& server : config.plan.servers) {
            const fs::path own = start::server_file(agent, server.name);
            if (server.endpoint && server.endpoint->oauth && fs::exists(own))
                server.endpoint->oauth->config = own;
        }
        return config;
    } catch (const Failure& failure) {
        throw additions.locate(failure, name);
    }
}

}  // namespace

int start_command(const Options& options, const StartOptions& asked) {
    const profile::Profile agent = profile::load_profile(options.preset);
    const fs::path project = project_folder(options.folder.empty() ? "." : options.folder);
    const start::Additions additions(options.config);
    const start::Composed composed = start::compose(agent, project, additions, options, asked);
    if (asked.print) {
        say("{}", composed.toml.substr(0, composed.toml.size() - 1));
        return 0;
    }
    if (!composed.obstacle.empty()) reject("{}", composed.obstacle);
    Config config = read_composed(composed.toml, agent.name, additions);
    require_terminal("`cordon start`");
    say_what_holds(config);
    for (const std::string& notice : composed.notices) complain(notice);
    add_arguments(config, !options.resume.empty(), {});
    RunOptions rest = options;
    rest.include.clear();  // The configuration has them.
    return run_configuration(std::move(config), rest);
}

int shell_command(const Options& options) {
    const Table root = Table::load(options.config);
    Config config = read_config(root, options.config);
    use_shell(root, config);
    require_terminal("`cordon shell`");
    return run_configuration(std::move(config), options);
}

}  // namespace cordon::inspector
