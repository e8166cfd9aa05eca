// cordon check
#include <algorithm>

#include "common/sys/core_pattern.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/admit/rehearse.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/console.hpp"
#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/runtime/bubblewrap/measure.hpp"
#include "inspector/runtime/docker/container.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {
namespace {

class Checklist {
public:
    explicit Checklist(bool json) : json_(json) {}

    void pass(std::string_view name, std::string_view detail) { add("ok", Colour::green, name, detail); }
    void warn(std::string_view name, std::string_view detail) { add("warn", Colour::yellow, name, detail); }
    void fail(std::string_view name, const Failure& failure) {
        add("fail", Colour::red, name, failure.message);
        if (exit_code == 0) exit_code = info(failure.ending).exit_code;
    }

    void attempt(std::string_view name, const std::function<std::string()>& check) {
        try {
            pass(name, check());
        } catch (const Failure& failure) {
            fail(name, failure);
        }
    }

    json::Array checks;
    int exit_code = 0;

private:
    void add(const char* status, Colour colour, std::string_view name, std::string_view detail) {
        checks.emplace_back(json::Object{{"name", name}, {"status", status}, {"detail", printable(detail)}});
        if (json_) return;
        write_all(STDOUT_FILENO, paint(fmt::format("{:<4}", status), colour, wants_colour(STDOUT_FILENO)));
        say("  {:<24} {}", name, detail);
    }

    bool json_;
};

void check_host(const Config& config, Checklist& list) {
    list.attempt("core handler", [&config] {
        const bool piped =
            read_core_handler(check_core_handler(config.pin_core_limit).get()) == CoreHandler::pipe;
        limit_core_dumps(config.pin_core_limit);
        return piped ? "piped, and stopped by a pinned limit of 1" : "a file, which the core limit stops";
    });
    list.attempt("landlock", [] { return check_landlock(), "available"; });
    list.attempt("user", [] {
        return check_uids(), ::geteuid() == 0 ? "root: each process gets its own uid" : "rootless";
    });
    if (config.docker)
        list.attempt("docker", [&config] {
            return std::ignore = connect_to_docker(config), config.docker_socket.string();
        });
    if (config.docker && config.stdio_servers.empty()) return;

    list.attempt("bubblewrap", [] { return find_bubblewrap().string(); });
    list.attempt("user namespaces",
                 [] { return check_user_namespaces(), "allowed, by AppArmor too if it is present"; });
    try {
        const auto parents = find_cgroup_parents(config.cgroup_required);
        if (parents.empty()) return list.warn("cgroups", "none can be made here, so memory is unenforced");
        list.pass("cgroups",
                  fmt::format("{}, under {}", parents[0].unified ? "v2" : "v1", parents[0].path.string()));
    } catch (const Failure& failure) {
        list.fail("cgroups", failure);
    }
}

// Each on a line of its own, where a launch would stop at the first.
void check_digests(const Config& config, Checklist& list) {
    for (const StdioServer& server : config.stdio_servers) {
        const Server& planned = config.plan.servers[server.index];
        const std::string name = "digest of " + planned.name;
        if (server.unmeasured) {
            list.warn(name, "unmeasured, so any change to it will run; remove that key and run `cordon pin`");
            continue;
        }
        list.attempt(name, [&] {
            const Measured measured = measure(server, planned.name);
            if (measured.sha256 != planned.sha256) {
                refuse("{} has sha256 {}, not the pinned {}; if the change is yours, run `cordon pin`",
                       measured.path.string(), measured.sha256, planned.sha256);
            }
            return measured.path.string() + " is as pinned";
        });
    }
}

void check_launch(const Config& config, const Rehearsal& found, Checklist& list) {
    for (const auto& [step, detail] : found.steps) {
        if (!step.starts_with("digest of ")) list.pass(step, detail);
    }
    if (found.failure) {
        return list.fail(found.failure->ending == Ending::bad_configuration ? "policy and keys" : "launch",
                         *found.failure);
    }
    std::size_t grants = config.agent.grants.size();
    for (const StdioServer& server : config.stdio_servers) grants += server.program.grants.size();
    list.pass("granted paths", fmt::format("{}, each tried from inside its sandbox", grants));
    for (const json::Value& doubt : found.doubts) list.warn("policy", doubt.string());
}

void check_servers(const Plan& plan, const Rehearsal& found, Checklist& list) {
    for (std::size_t i = 0; i < found.servers.size(); ++i) {
        const std::string name = "server " + plan.servers.at(i).name;
        if (const std::string fault = server_fault(plan, found, i); !fault.empty()) {
            list.fail(name, {Ending::refused, fault});
        } else if (std::ranges::count(plan.tools, i, &Tool::server) == 0) {
            list.warn(name, "greeted, but no [tools] entry names it; `cordon pin --add-tools` writes them");
        } else {
            list.pass(name, fmt::format("greeted with MCP {}", found.servers[i]["version"].string()));
        }
    }
    for (std::size_t i = 0; i < found.tools.size(); ++i) {
        const Tool& tool = plan.tools.at(i);
        const std::string name = "tool " + tool.sink.alias;
        if (const std::string fault = tool_fault(plan, found, i); !fault.empty()) {
            list.fail(name, {Ending::refused, fault});
        } else {
            list.pass(name, tool.definition.empty() ? "listed; `cordon pin` would pin its definition"
                                                    : "listed as pinned");
        }
    }
}

// A grant is outside the gateway: what passes through one gets no label and no row.
void warn_of_side_doors(const Config& config, Checklist& list) {
    const auto overlap = [](const fs::path& a, const fs::path& b) {
        return is_within(a, b) || is_within(b, a);
    };
    for (const StdioServer& server : config.stdio_servers) {
        const std::string name = "server " + config.plan.servers[server.index].name;
        for (const Grant& grant : server.program.grants) {
            if (std::ranges::any_of(config.agent.grants,
                                    [&](const Grant& view) { return overlap(view.source, grant.source); })) {
                list.warn(name, fmt::format(
                                    "it shares {} with the agent, past every ceiling; keep their files apart",
                                    grant.source.string()));
            }
        }
    }
}

json::Array describe_flows(const Plan& plan, Checklist& list) {
    const std::vector<const SinkPlan*> sinks = plan.sinks();
    LabelSet possible = plan.input_label;
    for (const SinkPlan* sink : sinks) possible |= admits(sink->ceiling, plan.input_label) ? sink->label : 0;
    for (const Model& model : plan.models) {
        if (model.allow.empty()) list.warn("sink " + model.sink.alias, "can never be used: `allow` is empty");
    }

    json::Array flows;
    for (const SinkPlan* sink : sinks) {
        const std::string name = "sink " + sink->alias;
        const bool usable = admits(sink->ceiling, plan.input_label);
        const std::string reach = plan.names(possible & sink->ceiling),
                          barred = plan.names(possible & ~sink->ceiling);
        flows.emplace_back(json::Object{
            {"sink", sink->alias}, {"usable", usable}, {"admits", reach}, {"closed_by", barred}});
        if (!usable) {
            list.warn(name,
                      fmt::format("can never be used: its ceiling does not admit the input, which is {}",
                                  plan.names(plan.input_label)));
        } else if (sink->label != 0 && !admits(plan.response_ceiling, sink->label | plan.input_label)) {
            list.warn(name, "its responses are always withheld: raise labels.response_ceiling");
        } else {
            list.pass(name, "reached by " + reach +
                                (barred.empty() ? "" : "; closed once the run holds " + barred));
        }
    }
    if (!plan.result) list.warn("sink result", "there is no [result], so the run releases nothing on stdout");
    return flows;
}

}  // namespace

int check_command(const Options& options) {
    Checklist list(options.json);
    const fs::path state = state_folder(options.state);
    std::optional<Config> config;
    list.attempt("configuration", [&] {
        config = load_config(options.config);
        check_exposure(*config, state, {});
        return options.config;
    });
    json::Array flows;
    if (list.exit_code == 0) {
        check_host(*config, list);
        check_digests(*config, list);
        if (list.exit_code == 0) {
            const Rehearsal found = rehearse(*config, state);
            check_launch(*config, found, list);
            check_servers(config->plan, found, list);
        }
        warn_of_side_doors(*config, list);
        flows = describe_flows(config->plan, list);
    }
    if (options.json)
        say("{}",
            json::dump(json::Object{{"ok", list.exit_code == 0}, {"checks", list.checks}, {"flows", flows}}));
    return list.exit_code;
}

}  // namespace cordon::inspector
