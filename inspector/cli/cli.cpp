#include "inspector/cli/cli.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <span>
#include <sstream>

#include "common/text/answer.hpp"
#include "common/text/failure.hpp"
#include "inspector/commands/outputs.hpp"
#include "inspector/commands/run.hpp"
#include "inspector/config/table.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/init/presets.hpp"
#include "inspector/tools/kube/kube.hpp"
#include "inspector/tools/login/login.hpp"
#include "inspector/tools/start/secret.hpp"
#include "inspector/tools/start/start.hpp"

namespace cordon::inspector {
namespace {

constexpr const char* overview = R"(Examples:
  cordon init demo                                      write a configuration that works
  cordon check demo/cordon.toml                         test it and this host, with no data
  cordon run demo/cordon.toml --input demo/input.json   one run; its result is on stdout
  cordon audit verify 3f2a                              check that run's audit, by its id

Exit codes: 0 completed, 1 a verification failed, 2 usage, configuration or input,
3 admission refused, 4 the agent failed or passed a limit, 5 a supervisor failed or the run
was stopped, 6 cleanup not confirmed.)";

// An unset shell variable must not pass for an option that was left out.
void reject_empty_values(CLI::App& command) {
    for (CLI::Option* option : command.get_options()) {
        if (option->get_expected() == 0 || option->check_name("--allow") || option->check_name("--revision"))
            continue;
        option->check([](const std::string& value) { return value.empty() ? "cannot be empty" : ""; });
    }
    for (CLI::App* inner : command.get_subcommands({})) reject_empty_values(*inner);
}

// Every account can read a command line. This leaves them only the moment of the start to do so.
void hide_settings(std::span<char*> arguments) {
    bool follows_flag = false;
    for (char* argument : arguments) {
        const std::string_view word = argument;
        const std::size_t name = word.starts_with("--set=") ? word.find('=') + 1 : 0;
        const std::size_t equals = word.find('=', name);
        if ((follows_flag || name != 0) && equals != word.npos)
            std::fill(argument + equals + 1, argument + word.size(), '*');
        follows_flag = word == "--set";
    }
}

class CommandLine {
public:
    CommandLine();
    int run(int argc, char** argv);

private:
    // The arguments that several commands have.
    enum Takes : unsigned { config = 1, run_name = 2, state = 4, json = 8 };

    CLI::App* add(CLI::App& parent, const char* name, unsigned takes, const char* summary,
                  const char* example, std::function<int(const Options&)> action);
    void add_record_commands();
    void add_kube();
    void add_logins();
    void add_approval_commands();
    void add_settings(CLI::App* command);
    void add_tags(CLI::App* command, const char* help);
    void add_interactive();
    void add_workspace_commands();

    CLI::App app_{"Runs an AI agent in a sandbox whose only exit is a gateway that decides each release.",
                  "cordon"};
    Options options_;
    StartOptions start_;
    KubeOptions kube_;
    std::string server_;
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
        command
            ->add_option("RUN", options_.run,
                         "A run's id, a unique prefix of it, its name, its folder, or \"last\"")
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

void CommandLine::add_settings(CLI::App* command) {
    command->add_option("--set", options_.settings, "The value of one of policy.params; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    command
        ->add_option("--set-file", options_.settings_file,
                     "Lines of NAME=VALUE, for values that other accounts must not see")
        ->type_name("FILE");
}

void CommandLine::add_tags(CLI::App* command, const char* help) {
    command->add_option("--tag", options_.tags, help)->type_name("KEY=VALUE")->allow_extra_args(false);
}

void CommandLine::add_approval_commands() {
    add(app_, "pending", state | json, "Show the calls that wait for approval", "cordon pending --json",
        pending_command)
        ->add_option("RUN", options_.run, "Show only this run's calls (default: those of every live run)")
        ->type_name("");
    CLI::App* approve =
        add(app_, "approve", run_name | state, "Let one waiting call go, once", "cordon approve 3f2a 7",
            [](const Options& options) { return verdict_command(options, true); });
    CLI::App* deny = add(app_, "deny", run_name | state, "Deny one waiting call", "cordon deny 3f2a 7",
                         [](const Options& options) { return verdict_command(options, false); });
    for (CLI::App* command : {approve, deny}) {
        command->add_option("CALL", options_.call, "The call's number, from `cordon pending`")
            ->type_name("")
            ->required();
    }
    add(app_, "watch", state, "Ask about each waiting call in turn, on this terminal", "cordon watch",
        watch_command);
    CLI::App* trial =
        add(app_, "try", config | state | json, "Try ceilings and policy on example calls, or on stored runs",
            "cordon try cordon.toml calls.jsonl --set customer=c-17", [](const Options& options) {
                if (options.input.empty() == options.stored_runs.empty())
                    reject("name either a file of CALLS or runs with --from; see `cordon try --help`");
                return options.input.empty() ? replay_command(options) : try_command(options);
            });
    trial->add_option("CALLS", options_.input, "A file of example calls, with one JSON object on each line")
        ->type_name("");
    CLI::Option* from = trial
                            ->add_option("--from", options_.stored_runs,
                                         "Print the calls of these runs that would be decided otherwise")
                            ->type_name("RUN");
    trial->add_option("--key", options_.key, "The auditor's private key, to judge their arguments too")
        ->type_name("FILE")
        ->needs(from);
    add_settings(trial);
    CLI::App* advice = add(app_, "suggest", config | state | json,
                           "Print what stored runs never used, and suggest narrower rules",
                           "cordon suggest cordon.toml 3f2a 91c0", suggest_command);
    advice->add_option("RUN", options_.stored_runs, "One or more stored runs")->type_name("")->required();
    advice
        ->add_option("--key", options_.key, "The auditor's private key, to narrow HTTP rules by their paths")
        ->type_name("FILE");
}

void CommandLine::add_record_commands() {
    const auto value = [](CLI::App* command, const char* name, const char* type, std::string& into,
                          const char* help) {
        return command->add_option(name, into, help)->type_name(type);
    };
    const auto reader = [](const char* verb) {
        return [verb](const Options& options) { return audit_command(options, verb); };
    };
    constexpr const char* signer = "The public key that must have signed the run's receipt";

    CLI::App& audit = *app_.add_subcommand("audit", "Read, verify, search or export the audits of runs")
                           ->require_subcommand(1);
    audit.footer("Examples:\n  cordon audit show last\n  cordon audit verify 3f2a");
    CLI::App* show = add(audit, "show", run_name | state | json, "Print the rows of a run's audit",
                         "cordon audit show 3f2a --json", reader("show"));
    value(show, "--key", "FILE", options_.key, "The auditor's private key, to print the transcript too");

    CLI::App* verify = add(audit, "verify", run_name | state | json,
                           "Check that a run's audit, report and receipt have not been changed",
                           "cordon audit verify 3f2a --key audit.key.pub", reader("verify"));
    value(verify, "--head", "HEX", options_.head,
          "The run's audit_head, if you kept it elsewhere, in place of the report's");
    value(verify, "--key", "PUB", options_.key, signer);
    verify->add_flag("--strict", options_.strict, "Exit 1 unless the run is whole and finished");

    CLI::App* html = add(audit, "html", run_name | state, "Print one self-contained page about a run",
                         "cordon audit html last > run.html", reader("html"));
    value(html, "--key", "PUB", options_.key, signer);

    CLI::App* search =
        add(audit, "search", state | json, "Print the matching rows from the audits of all runs",
            "cordon audit search --since 7d --reason sink_ceiling", search_command);
    value(search, "--since", "TIME", options_.since, "A duration before now, such as 7d, or a UTC date");
    value(search, "--sink", "ALIAS", options_.sink, "Only this sink's rows");
    value(search, "--reason", "WORD", options_.reason, "Only rows with this reason or ending");
    add_tags(search, "Only the runs with this tag; may be repeated");
    search->add_flag("--no-index", options_.no_index, "Read and verify every run again");

    CLI::App* catch_up =
        add(audit, "export", state | json, "Send the audit rows that the telemetry collector missed",
            "cordon audit export --since 7d", export_command);
    value(catch_up, "--since", "TIME", options_.since, "A duration before now, such as 7d, or a UTC date");
    value(catch_up, "--config", "FILE", options_.config,
          "The file with [telemetry], unless the baseline has that (default: each run's own)");

    CLI::App* prune = add(app_, "prune", state | json, "Remove old runs, with their audits",
                          "cordon prune --older-than 90d --dry-run", prune_command);
    value(prune, "--older-than", "TIME", options_.older_than,
          "A duration before now, such as 90d, or a UTC date")
        ->required();
    prune->add_flag("--dry-run", options_.dry_run, "Only say what would be removed");
    prune->add_flag("--unapplied", options_.unapplied, "Also remove runs whose changes were never applied");
    prune->add_flag("--memory", options_.memory,
                    "Also remove runs that hold what an agent has learnt in a project");

    CLI::App* keygen = add(app_, "keygen", 0, "Make a key pair, for receipts or for transcripts",
                           "cordon keygen audit.key", keygen_command);
    value(keygen, "FILE", "", options_.key, "The private key; the public one is FILE.pub")->required();
}

void CommandLine::add_logins() {
    CLI::App* login = add(app_, "login", config | state, "Log in to an MCP server with OAuth",
                          "cordon login cordon.toml crm",
                          [this](const Options& options) { return login_command(options, server_); });
    CLI::App* logout = add(app_, "logout", config | state, "Delete and revoke a server's tokens",
                           "cordon logout cordon.toml crm",
                           [this](const Options& options) { return logout_command(options, server_); });
    for (CLI::App* command : {login, logout})
        command->add_option("SERVER", server_, "The server's name under [servers]")
            ->type_name("")
            ->required();
}

void CommandLine::add_kube() {
    CLI::App* kube =
        add(app_, "kube", config | json, "Print a Kubernetes Job with one run for each input on a claim",
            "cordon kube cordon.toml --image agent:1 --claim records --count 20 | kubectl apply -f -",
            [this](const Options& options) { return kube_command(options.config, options.json, kube_); });
    const CLI::Validator count = CLI::Range(1, 100'000).description("");
    kube->add_option("--image", kube_.image, "An image with Cordon and the agent")
        ->type_name("IMAGE")
        ->required();
    kube->add_option("--claim", kube_.claim, "The volume claim that holds the files *.input")
        ->type_name("PVC")
        ->required();
    kube->add_option("--count", kube_.count, "How many input files there are (default: 1)")
        ->type_name("N")
        ->check(count);
    kube->add_option("--parallel", kube_.parallel, "How many runs go at once (default: 10)")
        ->type_name("N")
        ->check(count);
    kube->add_option("--name", kube_.name,
                     "The name of the Kubernetes objects (default: made from the folder's name)")
        ->type_name("NAME");
    kube->add_option("--seccomp", kube_.seccomp,
                     "A Localhost seccomp profile for the pods, in place of Unconfined")
        ->type_name("FILE");
}

void CommandLine::add_interactive() {
    CLI::App* start = add(app_, "start", state, "Work with an installed agent on a copy of a project",
                          "cordon start claude-code . -- --model sonnet",
                          [this](const Options& options) { return start_command(options, start_); });
    start
        ->add_option("AGENT", options_.preset,
                     "claude-code, codex, gemini-cli, opencode, or a profile of your own")
        ->type_name("")
        ->required();
    start->add_option("DIR", options_.folder, "The project (default: .); the agent's arguments follow --")
        ->type_name("");
    start
        ->add_option("--config", options_.config,
                     "A file with more configuration keys, which override those of start.toml")
        ->type_name("FILE");
    start->add_flag("--fresh", start_.fresh, "Start without what the agent has learnt about this project");
    start->add_flag("--print", start_.print, "Print the configuration, and run nothing");
    start->add_option("--resume", options_.resume, "Continue that run's conversation and changes")
        ->type_name("RUN");
    start->add_option("--exclude", start_.exclude, "Hide these files, as in .gitignore; may be repeated")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    start
        ->add_option("--port", start_.ports,
                     "Show the agent's server on this port to your browser; may be repeated")
        ->type_name("N")
        ->allow_extra_args(false);
    CLI::App* shell = add(app_, "shell", config | state, "Open a shell in place of the agent, in its sandbox",
                          "cordon shell cordon.toml", shell_command);
    shell->add_option("--workspace", options_.workspace, "The folder that the shell gets a private copy of")
        ->type_name("DIR");
    shell->add_option("--resume", options_.resume, "Start from that run's HOME and unapplied changes")
        ->type_name("RUN");
    add_settings(shell);
}

void CommandLine::add_workspace_commands() {
    CLI::App* diff = add(app_, "diff", run_name | state, "Print a run's changes as a git patch",
                         "cordon diff last --stat -- src", diff_command);
    diff->add_flag("--stat", options_.stat, "Only name the files, with the size of each change");
    diff->add_flag("--commits", options_.commits, "Print the agent's commits instead");

    CLI::App* apply =
        add(app_, "apply", run_name | state, "Merge a run's work into its project, all or nothing",
            "cordon apply last --allow package.json", apply_command);
    apply
        ->add_option("--allow", options_.allowed_paths,
                     "Also apply these files although they can run later, as in .gitignore; may be repeated")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    CLI::Option* commits =
        apply->add_flag("--commits", options_.commits, "Also put the agent's commits on the current branch");
    CLI::Option* branch = apply
                              ->add_option("--branch", options_.branch,
                                           "Put everything on a new branch, and leave the working tree alone")
                              ->type_name("NAME");
    branch->excludes(commits);
    apply->add_flag("--yes", options_.yes, "Give the approval that the policy asks for");
    for (CLI::App* command : {diff, apply})
        command->add_option("PATH", options_.paths, "Only these files or folders; they may follow --")
            ->type_name("");

    CLI::App* undo =
        add(app_, "undo", run_name | state, "Take back a run's latest apply, and keep later edits",
            "cordon undo last", undo_command);
    for (CLI::App* command : {apply, undo})
        command->add_flag("--markers", options_.markers,
                          "Go on past a conflict, and write both versions with markers");
    add(app_, "discard", run_name | state, "Delete a run's stored changes", "cordon discard last",
        discard_command);
}

CommandLine::CommandLine() {
    app_.set_version_flag("--version", "cordon " CORDON_VERSION);
    app_.require_subcommand(1);

    CLI::App* init = add(app_, "init", 0, "Write a working configuration into a folder",
                         "cordon init my-agent --preset claude-code --from-mcp .mcp.json", init_command);
    init->add_option("DIR", options_.folder, "The folder; no file in it is overwritten")
        ->type_name("")
        ->required();
    std::string presets;
    for (const std::string_view name : preset_names())
        presets.append(presets.empty() ? "" : ", ").append(name);
    options_.preset = "minimal";
    init->add_option("--preset", options_.preset, "One of " + presets + " (default: minimal)")
        ->type_name("NAME");
    init->add_option("--from-mcp", options_.from_mcp, "Import the servers of an MCP client's JSON file")
        ->type_name("FILE");
    CLI::App* pin =
        add(app_, "pin", config | state | json, "Record the digests of servers and tool definitions",
            "cordon pin cordon.toml --add-tools --ceiling files=confidential", pin_command);
    CLI::Option* add_tools =
        pin->add_flag("--add-tools", options_.add_tools, "Add every listed tool that has no alias yet");
    pin->add_option(
           "--ceiling", options_.ceilings,
           "The ceiling of the tools that are added for that server (default: public); may be repeated")
        ->type_name("SERVER=LABEL")
        ->allow_extra_args(false)
        ->needs(add_tools);
    pin->add_flag("--yes", options_.yes, "On a terminal, trust the text that is shown without being asked");

    auto* run =
        add(app_, "run", config | state, "Run the agent once on an input; arguments after -- go to the agent",
            "cordon run cordon.toml --input record.json",
            [this](const Options& options) { return run_command(options, start_.arguments); });
    run->add_option("--input", options_.input, "The input (default: stdin)")->type_name("FILE");
    run->add_flag("--request", options_.request,
                  "Stdin begins with lines of \"set NAME=VALUE\" or \"tag KEY=VALUE\", and an empty line");
    run->add_option("--output", options_.output, "Where the result goes (default: stdout)")
        ->type_name("FILE");
    run->add_option("--report", options_.report, "Where a copy of report.json goes")->type_name("FILE");
    run->add_option("--workspace", options_.workspace, "The folder that the agent gets a private copy of")
        ->type_name("DIR");
    run->add_option("--resume", options_.resume, "Start from that run's HOME and unapplied changes")
        ->type_name("RUN");
    add_workspace_commands();
    add_interactive();
    for (CLI::App* command : {run, app_.get_subcommand("start")}) {
        command->add_option("--name", options_.name, "A name for the run, which works wherever RUN does")
            ->type_name("NAME");
        command
            ->add_option("--include", options_.include,
                         "Show these files although they look like secrets; may be repeated")
            ->type_name("PATTERN")
            ->allow_extra_args(false);
    }
    add(app_, "check", config | state | json, "Check a configuration and this host, with no data",
        "cordon check cordon.toml", check_command)
        ->add_flag("--strict", options_.warnings_fail, "Exit 1 if there is a warning");
    add(app_, "selftest", config | json,
        "Try to leak test data from this configuration's sandbox on this host",
        "cordon selftest cordon.toml --json > selftest.json", selftest_command);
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

    add_approval_commands();
    add_settings(app_.get_subcommand("run"));
    for (const char* name : {"run", "start", "shell"})
        add_tags(app_.get_subcommand(name),
                 "A tag to find the run by, which is stored unencrypted; may be repeated");
    add_record_commands();
    CLI::App* scope = add(app_, "scope", json, "Assess a declared set of paths to a protected effect",
                          "cordon scope order_create.toml --evidence selftest.json", scope_command);
    scope->add_option("FILE", options_.scope, "The scope file")->type_name("")->required();
    scope
        ->add_option("--evidence", options_.evidence,
                     "The JSON of selftest, a run's receipt.json, or your own; may be repeated")
        ->type_name("FILE")
        ->allow_extra_args(false);
    scope->add_option("--key", options_.key, "The public key that must have signed the receipts")
        ->type_name("PUB");

    add_logins();
    add_kube();
    reject_empty_values(app_);
    app_.footer(overview);  // Last, or the commands would inherit it.
}

int CommandLine::run(int argc, char** argv) {
    if (argc == 1) {
        std::cerr << app_.help();
        return info(Ending::bad_configuration).exit_code;
    }
    Words commands;
    for (const CLI::App* command : app_.get_subcommands({})) commands.emplace_back(command->get_name());
    // `cordon help run` is `cordon run --help`.
    std::string help_flag = "--help";
    if (argv[1] == std::string_view("help")) {
        std::rotate(argv + 1, argv + 2, argv + argc);
        argv[argc - 1] = help_flag.data();
    }
    if (argv[1][0] != '-' && std::ranges::count(commands, argv[1]) == 0) {
        commands.insert(commands.end(), {"audit show", "audit verify", "audit search", "audit html",
                                         "audit export", "--version"});
        reject("unknown command \"{}\"; {}", argv[1], suggest(argv[1], commands));
    }
    // The parser would take the first of the agent's arguments for DIR.
    char** dashes = std::find(argv, argv + argc, std::string_view("--"));
    if ((argv[1] == std::string_view("start") || argv[1] == std::string_view("run")) &&
        dashes != argv + argc) {
        start_.arguments.assign(dashes + 1, argv + argc);
        argc = static_cast<int>(dashes - argv);
    }
    std::vector<std::string> after_dashes;
    // It would also end a subcommand there, and lose the paths.
    if ((argv[1] == std::string_view("diff") || argv[1] == std::string_view("apply")) &&
        dashes != argv + argc) {
        after_dashes.assign(dashes + 1, argv + argc);
        argc = static_cast<int>(dashes - argv);
    }
    try {
        app_.parse(argc, argv);
    } catch (const CLI::Success& help) {
        std::ostringstream text;
        app_.exit(help, text);
        print_answer(text.str());
        return 0;
    } catch (const CLI::ParseError& error) {
        const CLI::App* run = app_.get_subcommand("run");
        for (const std::string& input : run->get_option("--input")->results()) options_.input = input;
        for (const std::string& report : run->get_option("--report")->results()) options_.report = report;
        supersede_report(options_, Ending::bad_configuration);
        reject("{}; see `cordon {}--help`", error.what(),
               argv[1][0] != '-' ? argv[1] + std::string(" ") : "");
    }
    hide_settings({argv, argv + argc});
    options_.paths.insert(options_.paths.end(), after_dashes.begin(), after_dashes.end());
    return chosen_(options_);
}

}  // namespace

int dispatch(int argc, char** argv) {
    // No person types this one, so it is not among the commands that --help lists.
    if (argc > 1 && argv[1] == std::string_view("secret")) return secret_main({argv + 2, argv + argc});
    return CommandLine().run(argc, argv);
}

}  // namespace cordon::inspector
