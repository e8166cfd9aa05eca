#include "inspector/tools/start/servers.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/config/aliases.hpp"
#include "inspector/console.hpp"
#include "inspector/keeper/command.hpp"
#include "inspector/process.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/init/import.hpp"
#include "inspector/tools/start/additions.hpp"
#include "inspector/tools/start/credential_looks.hpp"
#include "inspector/tools/start/route.hpp"
#include "inspector/tools/start/rules.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

using profile::place;

constexpr const char* pinned_mark = "# Pinned.\n";
// A server that was given the project's files must not keep them in the next project.
constexpr const char* project_mark = "# For the project ";

// Codex's and opencode's entries, in the words that the other clients share.
json::Value in_common_form(json::Value entry) {
    for (const auto& [theirs, common] : {std::pair{"environment", "env"}, {"http_headers", "headers"}}) {
        if (entry[theirs].is_object()) entry.set(common, entry.take(theirs));
    }
    const json::Value given = entry;
    if (const json::Array& words = given["command"].array(); !words.empty()) {
        entry.set("command", words.front());
        entry.set("args", json::Array(words.begin() + 1, words.end()));
    }
    const auto reference = [](const json::Value& name) { return fmt::format("${{{}}}", name.string()); };
    for (const auto& [header, name] : given["env_http_headers"].object())
        place(entry, {"headers", header}) = reference(name);
    for (const json::Value& name : given["env_vars"].array())
        place(entry, {"env", std::string(name.string())}) = reference(name);
    if (given["bearer_token_env_var"].is_string())
        place(entry, {"headers", "Authorization"}) = "Bearer " + reference(given["bearer_token_env_var"]);
    return entry;
}

// The import asks for a variable for each value that may be secret. Here it can be read where it stands.
void read_secrets_in_place(json::Value& table, const OwnServer& own, Strings& commands) {
    for (const auto& [theirs, ours] : {std::pair{"env", "env"},
                                       {"environment", "env"},
                                       {"headers", "headers"},
                                       {"http_headers", "headers"}}) {
        for (const auto& [name, value] : own.entry[theirs].object()) {
            const std::string asked(table[ours][name]["env"].string());
            if (asked.empty() || value.string().contains("${") || value.string().contains("{env:")) continue;
            Strings source = own.source;
            source.insert(source.end(), {theirs, name});
            place(table, {ours, name}) =
                json::Object{{"command", profile::list_of(profile::secret_command("whole", source))}};
            std::erase_if(commands, [&asked](const std::string& line) {
                return line.starts_with("export " + asked + '=');
            });
        }
    }
}

bool is_taken(const json::Value& config, const std::string& alias) {
    const auto has_it = [&](const char* section) { return !config[section][alias].is_null(); };
    return std::ranges::any_of(sections_with_aliases, has_it) ||
           proc::lists("terminal,home,workspace,ports", alias) ||
           (config["hidden"].is_object() && proc::lists("ask,reveal", alias));
}

class ServerFile {
public:
    ServerFile(std::string name, fs::path path) : name_(std::move(name)), path_(std::move(path)) {}

    // `around` is the rest of a configuration, and `added` the user's keys for this server.
    void update(const OwnServer& own, json::Value added, json::Value around,
                const profile::Variables& variables, const fs::path& project) const {
        // Not of the values themselves, since a token that is replaced makes no other server.
        json::Value shape = in_common_form(own.entry);
        for (const char* key : {"env", "headers"}) {
            if (!shape[key].is_object()) continue;
            for (json::Member& each : *shape.find(key)->if_object()) {
                if (looks_like_credential(each.value.string())) each.value = nullptr;
            }
        }
        const std::string digest =
            Sha256().add(json::dump(json::Array{shape, added, profile::list_of(own.source)})).hex();
        const std::string head = fmt::format(
            "# `cordon start` writes this again when your entry for the server changes: {}\n", digest);
        const std::string for_project = project_mark + toml_string(project.string()) + '\n';
        if (text().starts_with(head) && (!text().contains(project_mark) || text().contains(for_project)))
            return;

        const json::Object listed{{"mcpServers", json::Object{{name_, in_common_form(own.entry)}}}};
        Imported imported = import_listed(listed, own.source[0], project, path_.parent_path(), {});
        json::Value table = profile::tree_of(Table::parse(imported.toml, path_))["servers"][name_];
        if (table.is_null())
            reject("{}: server {}", own.source[0], imported.notes.empty() ? name_ : imported.notes.back());
        read_secrets_in_place(table, own, imported.commands);
        added.take("ceiling");
        profile::merge(table, added);
        add_route(table, variables);
        place(around, {"servers", name_}) = std::move(table);
        for (const std::string& folder : imported.folders)
            fs::create_directories(path_.parent_path() / folder);
        std::string steps = imported.toml.contains(project.string()) ? for_project : "";
        for (const std::string& command : imported.commands) steps += "# First: " + command + '\n';
        write_own_file(path_, head + steps + profile::to_toml(around));
    }

    // As a process of its own, which asks on this terminal whether the server's descriptions are to be
    // trusted.
    void pin(std::string_view ceiling, const std::string& state) const {
        if (text().ends_with(pinned_mark)) return;
        Command command{.argv = {sibling("cordon-inspector"), "pin", path_, "--add-tools", "--ceiling",
                                 fmt::format("{}={}", name_, ceiling)},
                        .env = whole_environment(),
                        .slots = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO},
                        .prepare = [] { ::prctl(PR_SET_PDEATHSIG, SIGTERM); }};
        if (!state.empty()) command.argv.insert(command.argv.end(), {"--state-dir", state});
        Process process(command);
        while (!wait_readable(process.pidfd(), Millis(1000))) {
        }
        if (process.status() == 0) return write_own_file(path_, text() + pinned_mark);
        const std::string written = text();
        for (const std::string_view line : proc::split(written, "\n")) {
            if (line.starts_with("# First: "))
                complain(fmt::format("server {} needs: {}", name_, line.substr(9)));
        }
        reject("your server {} is not ready; do as said above and start again, or take its ceiling away",
               name_);
    }

    // Returns each tool's alias, by its name on the server.
    std::map<std::string, std::string> add_to(json::Value& config) const {
        json::Value own = profile::tree_of(Table::load(path_));
        settle_paths(own, path_.parent_path());
        place(config, {"servers", name_}) = own["servers"][name_];
        std::map<std::string, std::string> aliases;
        for (auto [alias, tool] : own["tools"].object()) {
            if (tool["name"].is_null()) tool.set("name", alias);
            Strings tried;
            // At the end, so that a pattern for names that start alike still fits it.
            while (is_taken(config, alias)) alias = fresh_alias(fmt::format("{}_{}", alias, name_), tried);
            aliases.emplace(tool["name"].string(), alias);
            place(config, {"tools", alias}) = std::move(tool);
        }
        return aliases;
    }

private:
    [[nodiscard]] std::string text() const {
        return read_file(AT_FDCWD, path_, Table::max_file).value_or("");
    }

    std::string name_;
    fs::path path_;
};

// Only what a run needs to start a server on this host.
json::Value around_a_server(const json::Value& config) {
    json::Value around = json::Object{{"agent", json::Object{{"command", json::Array{"/bin/true"}}}},
                                      {"sandbox", config["sandbox"]},
                                      {"labels", config["labels"]},
                                      {"stderr", config["stderr"]}};
    around.find("sandbox")->take("read_only");
    return around;
}

}  // namespace

fs::path server_file(const std::string& agent, const std::string& server) {
    return profile::own_folder("XDG_DATA_HOME", ".local/share") / "servers" / agent / server / "cordon.toml";
}

void add_own_servers(json::Value& config, const profile::Profile& agent, const SetUp& set_up, Views& views,
                     const std::string& state) {
    const json::Value given = config["servers"];
    // One start.toml serves every agent, and not each of them has every server.
    for (const auto& [name, added] : given.object()) {
        if (!added["ceiling"].is_null() && added["command"].is_null() && added["url"].is_null())
            config.find("servers")->take(name);
    }
    Strings taken;
    for (const auto& [wish, own] : set_up.servers) {
        const std::string name = fresh_name(wish, taken);
        const json::Value& added = given[name].is_null() ? given[wish] : given[name];
        if (own.entry["disabled"].is_true() || json::dump(own.entry["enabled"]) == "false") continue;
        if (!config["servers"][name].is_null() && (!added["command"].is_null() || !added["url"].is_null()))
            continue;
        if (!added.is_null() && !added["ceiling"].is_string())
            reject(
                "servers.{} has no ceiling; add the most that it may be sent, such as ceiling = \"public\"",
                name);
        if (added.is_null()) {
            views.leave_out(fmt::format("your MCP server {0} (give [servers.{0}] a ceiling)", name));
            continue;
        }
        const ServerFile file(name, server_file(agent.name, name));
        file.update(own, added, around_a_server(config), set_up.variables, views.project());
        file.pin(added["ceiling"].string(), state);
        const std::map<std::string, std::string> aliases = file.add_to(config);
        for (const std::string& prefix : agent.texts("tool_prefixes"))
            follow_moved_tools(config, set_up.guards, prefix, wish, aliases);
    }
}

}  // namespace cordon::inspector::start
