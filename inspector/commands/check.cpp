// cordon check
#include <algorithm>
#include <span>

#include "common/core_pattern.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/console.hpp"
#include "inspector/docker/container.hpp"
#include "inspector/host.hpp"
#include "inspector/run/folder.hpp"
#include "inspector/run/rehearse.hpp"
#include "inspector/sandbox/bubblewrap.hpp"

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

void check_servers(const Plan& plan, const Rehearsal& found, Checklist& list) {
    for (std::size_t i = 0; i < found.servers.size(); ++i) {
        const std::string& name = plan.servers.at(i).name;
        const std::string_view trouble = found.servers[i]["trouble"].string();
        if (trouble.empty()) {
            list.pass("server " + name,
                      fmt::format("greeted with MCP {}", found.servers[i]["version"].string()));
            continue;
        }
        std::string message =
            fmt::format("{}; check its command, URL and grants, or set mcp = \"legacy\"", trouble);
        if (const auto errors = found.server_errors.find(name); errors != found.server_errors.end()) {
            const auto lines = proc::split(errors->second, "\n");
            for (const std::string_view line :
                 std::span(lines).last(std::min<std::size_t>(lines.size(), 20))) {
                message += fmt::format("\n      | {:.300}", printable(line));
            }
        }
        list.fail("server " + name, {Ending::refused, message});
    }
    for (std::size_t i = 0; i < found.tools.size(); ++i) {
        const Tool& tool = plan.tools.at(i);
        const std::string name = "tool " + tool.sink.alias;
        const std::string_view closed = found.tools[i]["closed"].string();
        if (closed.empty()) {
            list.pass(name, tool.definition.empty() ? "listed; `cordon pin` would fix its definition"
                                                    : "listed as pinned");
        } else if (closed == "changed") {
            list.fail(name,
                      {Ending::refused,
                       "its definition is not the pinned one; if the change is yours, run `cordon pin`"});
        } else if (closed != "unlisted") {
            list.fail(name, {Ending::refused,
                             fmt::format("the server lists no usable tool \"{}\"; correct its name",
                                         tool.sink.name)});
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
            if (grant.writable && is_within(config.file, grant.source))
                list.warn(name, "it can rewrite this configuration; narrow `write`");
        }
    }
}

json::Array describe_flows(const Plan& plan, Checklist& list) {
    std::vector<const Sink*> sinks;
    for (const Tool& tool : plan.tools) sinks.push_back(&tool.sink);
    for (const Model& model : plan.models) sinks.push_back(&model.sink);
    for (const auto* outlet : {&plan.result, &plan.errors}) {
        if (*outlet) sinks.push_back(&**outlet);
    }
    LabelSet possible = plan.input_label;
    for (const Sink* sink : sinks) possible |= admits(sink->ceiling, plan.input_label) ? sink->label : 0;

    json::Array flows;
    for (const Sink* sink : sinks) {
        const std::string name = "sink " + sink->alias;
        const bool usable = admits(sink->ceiling, plan.input_label);
        const std::string reach = plan.names(possible & sink->ceiling),
                          barred = plan.names(possible & ~sink->ceiling);
        flows.emplace_back(json::Object{
            {"sink", sink->alias}, {"usable", usable}, {"admits", reach}, {"closed_by", barred}});
        if (!usable) {
            list.warn(name,
                      fmt::format("can never be used: the input is {}, which its ceiling does not admit",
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
        if (list.exit_code == 0) {
            const Rehearsal found = rehearse(*config, state);
            for (const auto& [step, detail] : found.steps) list.pass(step, detail);
            if (found.failure)
                list.fail(found.failure->ending == Ending::bad_configuration ? "policy and keys" : "launch",
                          *found.failure);
            check_servers(config->plan, found, list);
            for (const json::Value& alias : found.unpermitted) {
                list.warn(
                    "policy",
                    fmt::format("no rule permits an empty call to Resource::\"{}\"; it needs a permit too",
                                alias.string()));
            }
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
