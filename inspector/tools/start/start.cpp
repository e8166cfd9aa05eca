#include "inspector/tools/start/start.hpp"

#include "common/text/failure.hpp"
#include "inspector/admit/screen.hpp"
#include "inspector/commands/run.hpp"
#include "inspector/config/terminal.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/init/weaker.hpp"
#include "inspector/tools/start/compose.hpp"
#include "inspector/tools/start/host.hpp"

namespace cordon::inspector {
namespace {

fs::path project_folder(const std::string& name) {
    std::error_code error;
    fs::path project = fs::canonical(name, error);
    if (error) reject("{}: {}; name the project's folder", name, error.message());
    if (!fs::is_directory(project))
        reject("{} is not a folder; name the project's folder, and put the agent's arguments after --", name);
    // The folder that a new terminal opens in, and the one that holds every credential.
    const fs::path home = fs::canonical(start::variable("HOME"), error);
    if (is_within(home, project)) {
        reject("{} holds your home folder, with your keys; change to the project's folder, or name it",
               project.string());
    }
    return project;
}

void say_what_holds(const Config& config) {
    complain(fmt::format("data may go only to {}, this terminal, and its work and HOME, kept on this host",
                         config.plan.models.front().endpoint.url));
    std::string taken;
    for (const WeakerOption& option : weaker_options())
        taken += fmt::format("{} = \"{}\". {} ", option.key, option.value, option.why);
    complain("weaker options taken for this host: " + (taken.empty() ? "none" : taken));
}

}  // namespace

int start_command(const Options& options, const StartOptions& asked) {
    const start::Agent& agent = start::agent_named(options.preset);
    const fs::path project = project_folder(options.folder.empty() ? "." : options.folder);
    StartOptions wanted = asked;
    wanted.include = options.include;
    const start::Composed composed = start::compose(agent, project, wanted, !options.resume.empty());
    if (asked.print) {
        say("{}", composed.toml.substr(0, composed.toml.size() - 1));
        return 0;
    }
    if (!composed.missing_key.empty()) {
        reject(
            "{} is not set; export your API key in it. Cordon keeps the key from the agent, so the agent's "
            "own "
            "login is of no use",
            composed.missing_key);
    }
    require_terminal("`cordon start`");
    const std::string name = fmt::format("cordon start {}", agent.preset);
    Config config = read_config(Table::parse(composed.toml, name), name);
    config.agent_name = agent.preset;
    say_what_holds(config);
    return run_configuration(std::move(config), options);
}

int shell_command(const Options& options) {
    const Table root = Table::load(options.config);
    Config config = read_config(root, options.config);
    use_shell(root, config);
    require_terminal("`cordon shell`");
    return run_configuration(std::move(config), options);
}

}  // namespace cordon::inspector
