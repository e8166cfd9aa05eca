// The command line.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "common/failure.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {
namespace {

constexpr const char* overview = R"(Examples:
  cordon init my-agent                                  write a configuration that works
  cordon check my-agent/cordon.toml                     test it and this host, with no data
  cordon run my-agent/cordon.toml --input record.json   one run; its result is on stdout
  cordon audit verify 3f2a                              check that run's audit

Exit codes: 0 completed, 1 a verification failed, 2 usage, configuration or input,
3 admission refused, 4 the agent failed or passed a limit, 5 a supervisor failed or the run
was stopped, 6 cleanup not confirmed.)";

class CommandLine {
public:
    CommandLine();
    int run(int argc, char** argv);

private:
    // The arguments that several commands have.
    enum Takes : unsigned { config = 1, run_name = 2, state = 4, json = 8 };

    CLI::App* add(CLI::App& parent, const char* name, unsigned takes, const char* summary,
                  const char* example, std::function<int(const Options&)> action);

    CLI::App app_{"Runs an AI agent in a sandbox whose only exit is a gateway that decides each release.",
                  "cordon"};
    Options options_;
    std::function<int(const Options&)> chosen_;
};

CLI::App* CommandLine::add(CLI::App& parent, const char* name, unsigned takes, const char* summary,
                           const char* example, std::function<int(const Options&)> action) {
    CLI::App* command = parent.add_subcommand(name, summary);
    command->footer(std::string("Example:\n  ") + example);
    command->callback([this, action = std::move(action)] { chosen_ = action; });
    if ((takes & config) != 0)
        command->add_option("CONFIG", options_.config, "The configuration file")->type_name("")->required();
    if ((takes & run_name) != 0) {
        command->add_option("RUN", options_.run, "A run's id, a unique prefix of it, or its folder")
            ->type_name("")
            ->required();
    }
    if ((takes & state) != 0) {
        command
            ->add_option("--state-dir", options_.state,
                         "Where runs are kept (default: ~/.local/state/cordon; root: /var/lib/cordon)")
            ->type_name("DIR");
    }
    if ((takes & json) != 0) command->add_flag("--json", options_.json, "Print JSON");
    return command;
}

CommandLine::CommandLine() {
    app_.set_version_flag("--version", "cordon " CORDON_VERSION);
    app_.require_subcommand(1);

    add(app_, "run", config | state, "Run the agent once: input in, result out",
        "cordon run cordon.toml --input record.json", run_command)
        ->add_option("--input", options_.input, "The input (default: stdin)")
        ->type_name("FILE");
    add(app_, "check", config | state | json, "Check a configuration and this host, with no data",
        "cordon check cordon.toml", check_command);
    add(app_, "ps", state | json, "List runs", "cordon ps --json", ps_command);
    add(app_, "stop", run_name | state, "End a live run", "cordon stop 3f2a", stop_command);
    add(app_, "reap", state | json, "Remove what crashed runs left; keep their audits", "cordon reap",
        reap_command);

    CLI::App* policy =
        add(app_, "policy", run_name | state | json, "Narrow or restore a live run's tools and models",
            "cordon policy 3f2a --revision 1 --allow lookup,main", policy_command);
    policy->add_option("--revision", options_.revision, "A whole number above the last revision")
        ->type_name("N")
        ->required();
    policy->add_option("--allow", options_.allow, "The aliases that stay allowed; \"\" for none")
        ->type_name("ALIAS,...")
        ->required();

    CLI::App& audit = *app_.add_subcommand("audit", "Read or verify a run's audit")->require_subcommand(1);
    audit.footer("Examples:\n  cordon audit show 3f2a\n  cordon audit verify 3f2a");
    add(audit, "show", run_name | state | json, "Print the rows", "cordon audit show 3f2a --json",
        [](const Options& options) { return audit_command(options, "show"); });
    add(audit, "verify", run_name | state | json, "Check the chain against the report's head",
        "cordon audit verify 3f2a", [](const Options& options) { return audit_command(options, "verify"); })
        ->add_option("--head", options_.head, "A head that was kept elsewhere, in place of the report's")
        ->type_name("HEX");

    app_.footer(overview);  // Last, or the commands would inherit it.
}

int CommandLine::run(int argc, char** argv) {
    if (argc == 1) {
        std::cerr << app_.help();
        return info(Ending::bad_configuration).exit_code;
    }
    Words commands;
    for (const CLI::App* command : app_.get_subcommands({})) commands.emplace_back(command->get_name());
    if (argv[1][0] != '-' && std::ranges::count(commands, argv[1]) == 0) {
        reject("unknown command \"{}\"; {}", argv[1], suggest(argv[1], commands));
    }
    try {
        app_.parse(argc, argv);
    } catch (const CLI::Success& help) {
        return app_.exit(help);
    } catch (const CLI::ParseError& error) {
        reject("{}; see `cordon {}--help`", error.what(),
               argv[1][0] != '-' ? argv[1] + std::string(" ") : "");
    }
    return chosen_(options_);
}

}  // namespace

int dispatch(int argc, char** argv) {
    return CommandLine().run(argc, argv);
}

}  // namespace cordon::inspector
