#include "inspector/admit/facts.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <utility>

#include "common/text/failure.hpp"
#include "common/text/keys.hpp"
#include "common/text/sha256.hpp"

namespace cordon::inspector {
namespace {

// A path need not be UTF-8, and JSON must be. What is empty is left out.
std::string fact(std::string_view kind, json::Object detail) {
    std::erase_if(detail, [](const json::Member& member) {
        const json::Value& value = member.value;
        return value.is_null() || (value.is_string() && value.string().empty()) ||
               (value.is_array() && value.array().empty());
    });
    return fmt::format("{} {}\n", kind, printable(json::dump(std::move(detail))));
}

template <typename Texts>
json::Value list_of(const Texts& texts) {
    return json::Array(texts.begin(), texts.end());
}

json::Value if_known(std::optional<std::uint64_t> number) {
    return number ? json::Value(*number) : json::Value();
}

// An argument can be a prompt or a key.
std::string command_digest(const Program& program) {
    return Sha256().add(json::dump(list_of(program.command))).hex();
}

// A password and a query are where keys get written.
std::string without_secrets(std::string url) {
    if (const std::size_t query = url.find_first_of("?#"); query != url.npos)
        url.replace(query, url.npos, "?…");
    const std::size_t host = url.contains("://") ? url.find("://") + 3 : 0;
    const std::size_t at = url.rfind('@', url.find('/', host));
    if (at != url.npos && at >= host) url.erase(host, at + 1 - host);
    return url;
}

class Description {
public:
    Description(const Config& config, const json::Object& origin)
        : config_(config), plan_(config.plan), origin_(origin) {}

    std::string lines() {
        add_run();
        add_limits();
        add_grants("agent", config_.agent);
        add_workspace();
        for (const StdioServer& server : config_.stdio_servers) add_server(server);
        add_callable_sinks();
        add_other_sinks();
        add_weaker_options();
        return lines_;
    }

private:
    void add(std::string_view kind, json::Object detail) { lines_ += fact(kind, std::move(detail)); }
    void weaker(const std::string& option, std::string_view means) {
        add("weaker", {{"option", option}, {"means", means}});
    }

    void add_run() {
        utsname host{};
        must(::uname(&host), "learn the kernel's version");
        json::Object run{{"path", config_.file.string()}, {"sha256", config_.sha256},
                         {"operator_uid", ::getuid()},    {"cordon", CORDON_VERSION},
                         {"kernel", host.release},        {"signed", !config_.sign_key.empty()}};
        run.insert(run.end(), origin_.begin(), origin_.end());
        add("config", std::move(run));
        constexpr std::array protocols{"frames", "text", "terminal"};
        json::Array variables;
        for (const auto& [name, value] : config_.agent.env) variables.emplace_back(name);
        add("agent", {{"runtime", config_.docker ? "docker" : "bubblewrap"},
                      {"image", config_.image},
                      {"command_sha256", command_digest(config_.agent)},
                      {"protocol", protocols.at(std::to_underlying(plan_.protocol))},
                      {"variables", variables}});
        add("labels", {{"input", plan_.names(plan_.input_label)},
                       {"resumed", plan_.names(plan_.resumed_labels)},
                       {"response_ceiling", plan_.names(plan_.response_ceiling)}});
    }

    void add_limits() {
        const Limits& limits = plan_.limits;
        add("limits", {{"duration_ms", limits.duration.count()},
                       {"memory", limits.memory},
                       {"processes", limits.processes},
                       {"calls", limits.calls},
                       {"tokens", if_known(limits.tokens)},
                       {"output", limits.output}});
    }

    void add_grants(const std::string& whom, const Program& program) {
        for (const Grant& grant : program.grants) {
            add("grant", {{"to", whom},
                          {"access", grant.writable ? "write" : "read"},
                          {"path", grant.source.string()},
                          {"at", grant.target == grant.source ? "" : grant.target.string()}});
        }
    }

    void add_workspace() {
        const Workspace& workspace = config_.workspace;
        if (!workspace.path.empty()) {
            add("grant", {{"to", "agent"},
                          {"access", "private copy"},
                          {"path", workspace.path.string()},
                          {"repository", workspace.repository.string()},
                          {"exclude", list_of(workspace.exclude)}});
        }
        const Resumed& resumed = config_.resumed;
        if (!resumed.run.empty()) {
            add("grant", {{"to", "agent"},
                          {"resumed_run", resumed.run.filename().string()},
                          {"changes", resumed.changes},
                          {"home", resumed.home}});
        }
        for (const fs::path& run : resumed.overlapping)
            add("grant", {{"to", "agent"},
                          {"resumed_run", run.filename().string()},
                          {"changes", false},
                          {"home", true}});
    }

    void add_server(const StdioServer& server) {
        const Server& planned = plan_.servers[server.index];
        const std::string whom = "server " + planned.name;
        json::Array secrets;
        for (const auto& [name, value] : server.program.env) {
            if (value.secret.given()) secrets.emplace_back(name);
        }
        const json::Value network =
            planned.destinations.empty() ? json::Value(server.network) : list_of(planned.destinations);
        add("grant", {{"to", whom},
                      {"command_sha256", command_digest(server.program)},
                      {"network", network},
                      {"secrets", secrets},
                      {"stderr", planned.show_stderr ? "show" : ""}});
        add_grants(whom, server.program);
    }

    void add_url(const std::string& whose, const Endpoint& endpoint) {
        json::Array headers;
        for (const SecretHeader& header : endpoint.headers) headers.emplace_back(header.name);
        add("url", {{"of", whose},
                    {"url", without_secrets(endpoint.url)},
                    {"proxy", without_secrets(endpoint.proxy)},
                    {"ca_file", endpoint.ca_file},
                    {"headers", headers}});
        if (endpoint.url.starts_with("http://"))
            weaker(whose + " has an http:// URL", "What is sent there is not encrypted.");
    }

    void add_sink(std::string_view type, const SinkPlan& sink, const json::Object& terms = {}) {
        constexpr std::array approvals{"", "if-untrusted", "always"};
        json::Object detail{{"alias", sink.alias},
                            {"type", type},
                            {"ceiling", plan_.names(sink.ceiling)},
                            {"label", plan_.names(sink.label)},
                            {"approval", approvals.at(std::to_underlying(sink.approval))},
                            {"sum", list_of(sink.sums)},
                            {"takes", list_of(sink.takes)}};
        detail.insert(detail.end(), terms.begin(), terms.end());
        add("sink", std::move(detail));
    }

    void add_callable_sinks() {
        for (const Server& server : plan_.servers) {
            if (server.endpoint) add_url("server " + server.name, *server.endpoint);
        }
        for (const Tool& tool : plan_.tools) {
            add_sink(info(tool.offer).noun, tool.sink,
                     {{"server", plan_.servers[tool.server].name},
                      {"name", tool.sink.name == tool.sink.alias ? "" : tool.sink.name},
                      {"definition", tool.definition.empty() ? "" : "pinned"},
                      {"allow", list_of(tool.allow)}});
        }
        for (const Model& model : plan_.models) {
            add_sink("model", model.sink,
                     {{"api", info(model.api).name},
                      {"allow", list_of(model.allow)},
                      {"features", list_of(model.features)},
                      {"fields", list_of(model.extra_fields)}});
            add_url("model " + model.sink.alias, model.endpoint);
        }
        for (const HttpSink& each : plan_.http) {
            add_sink("http", each.sink, {{"allow", list_of(each.allow)}});
            add_url("http " + each.sink.alias, each.endpoint);
        }
    }

    void add_other_sinks() {
        for (const SinkPlan* own : plan_.own_tools()) add_sink("hidden", *own);
        for (const SinkPlan* sink : plan_.sinks()) {
            if (!sink->callable) add_sink("operator", *sink);
        }
        if (plan_.approvals) add_sink("person", {.alias = "approver", .ceiling = plan_.approvals->ceiling});
        if (plan_.transcript) {
            add_sink("auditor", {.alias = "transcript", .ceiling = plan_.transcript->ceiling},
                     {{"recipient_sha256",
                       Sha256().add(public_key_form.to_der(plan_.transcript->recipient)).hex()}});
        }
        if (plan_.telemetry) add_url("telemetry", *plan_.telemetry);
    }

    void add_weaker_options() {
        if (!config_.cgroup_required)
            weaker("sandbox.cgroup = \"if-available\"", "Without a cgroup, memory is not limited.");
        if (config_.pin_core_limit)
            weaker("sandbox.piped_core_handler = \"pin-limit\"",
                   "The host may pipe core dumps to a program; only a limit stops them.");
        if (std::ranges::count(plan_.untrusted_sources, "input") == 0)
            weaker("labels.input_trusted = true", "The input is taken to hold no stranger's instructions.");
        if (!config_.workspace.path.empty() && std::ranges::count(plan_.untrusted_sources, "workspace") == 0)
            weaker("workspace.trusted = true", "The project is taken to hold no stranger's instructions.");
        for (const StdioServer& server : config_.stdio_servers) {
            const Server& planned = plan_.servers[server.index];
            const std::string table = "servers." + planned.name;
            if (server.network && planned.destinations.empty())
                weaker(table + ".network = true", "The server can send what it is given anywhere.");
            if (server.unmeasured)
                weaker(table + ".unmeasured = true", "Nothing shows which program the server was.");
        }
        for (const SinkPlan* sink : plan_.sinks()) {
            if (sink->asked_ceiling != 0)
                weaker(sink->alias + " asks above its ceiling", "A person can release one request past it.");
        }
        constexpr std::string_view believed = "Its responses are taken to hold no stranger's instructions.";
        for (const Tool& tool : plan_.tools) {
            if (tool.sink.trusted) weaker(tool.sink.table() + ".trusted = true", believed);
        }
        for (const HttpSink& each : plan_.http) {
            if (each.endpoint.registry != Registry::none)
                weaker(each.sink.table() + ".packages", "The choice among known packages can carry data.");
            if (each.sink.trusted) weaker(each.sink.table() + ".trusted = true", believed);
        }
        for (const SinkPlan* sink : plan_.sinks()) {
            if (sink->hiding && !sink->hiding->show.empty())
                weaker(sink->table() + ".show", "What it shows is taken to hold no stranger's instructions.");
        }
        if (plan_.ask && plan_.ask->bits > 0) {
            weaker("hidden.bits = " + std::to_string(plan_.ask->bits),
                   "The agent may learn this much of hidden values, and stay trusted.");
        }
        for (const Model& model : plan_.models) {
            const std::string table = model.sink.table();
            if (!model.features.empty())
                weaker(table + ".features", "The provider may do more than a completion.");
            if (!model.extra_fields.empty())
                weaker(table + ".fields", "Fields that Cordon does not know reach the provider.");
        }
    }

    const Config& config_;
    const Plan& plan_;
    const json::Object& origin_;
    std::string lines_;
};

}  // namespace

std::string describe_configuration(const Config& config, const json::Object& origin) {
    return Description(config, origin).lines();
}

std::string describe_sandbox(std::string_view whose, const Observed& seen) {
    const std::vector<proc::Mount> mounts = proc::mounts(seen.mountinfo);
    json::Array writable;
    for (const proc::Mount& mount : mounts) {
        if (mount.writable) writable.emplace_back(mount.path);
    }
    const auto status = [&seen](std::string_view name) { return proc::value(seen.status, name); };
    return fact("verified",
                {{"sandbox", whose},
                 {"host_uid", if_known(proc::number(status("Uid:")))},
                 {"capabilities", status("CapPrm:")},
                 {"no_new_privileges", status("NoNewPrivs:") == "1"},
                 {"seccomp_filters", if_known(proc::number(status("Seccomp_filters:")))},
                 {"shared_namespaces",
                  seen.shared_namespaces.empty() ? json::Value("none") : list_of(seen.shared_namespaces)},
                 {"interfaces", list_of(proc::interfaces(seen.net_dev))},
                 {"mounts", mounts.size()},
                 {"writable", writable},
                 {"memory_limit", seen.memory ? json::Value(*seen.memory) : json::Value("none")},
                 {"process_limit", if_known(seen.processes)}});
}

}  // namespace cordon::inspector
