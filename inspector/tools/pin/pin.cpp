// cordon pin
#include <fnmatch.h>

#include <algorithm>

#include "common/protocol/mcp.hpp"
#include "inspector/console.hpp"
#include "inspector/runtime/bubblewrap/measure.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/pin/consent.hpp"
#include "inspector/tools/rehearse.hpp"

namespace cordon::inspector {
namespace {

// The configuration as if it had no pins, since what stands in their place may be a placeholder.
Config read_unpinned(const Table& root, const std::string& path) {
    Editor blanked(root.source());
    for (const mcp::OfferInfo& kind : mcp::offers) {
        for (const std::string& alias : root.table(kind.plural).keys()) {
            const Table sink = root.table(kind.plural).table(alias);
            if (sink.has("definition")) blanked.set(sink, "definition", std::string(64, '0'), {});
        }
    }
    Config config = read_config(Table::parse(blanked.result(), path), path, Pins::optional);
    for (Tool& tool : config.plan.tools) tool.definition.clear();
    return config;
}

using Ceilings = std::map<std::string, std::string>;  // Labels, by the name of a server.

Ceilings read_ceilings(const std::vector<std::string>& arguments, const Plan& plan) {
    Words servers;
    for (const Server& server : plan.servers) servers.emplace_back(server.name);
    Words labels;
    for (const Label& label : plan.labels) labels.emplace_back(label.name);

    Ceilings ceilings;
    for (const std::string& argument : arguments) {
        const std::size_t equals = argument.find('=');
        if (equals == std::string::npos)
            reject("--ceiling {}: write SERVER=LABEL, such as files=confidential", argument);
        const std::string server = argument.substr(0, equals);
        const std::string label = argument.substr(equals + 1);
        if (std::ranges::count(servers, server) == 0)
            reject("--ceiling {}: unknown server; {}", argument, suggest(server, servers));
        if (std::ranges::count(labels, label) == 0)
            reject("--ceiling {}: unknown label; {}", argument, suggest(label, labels));
        if (!admits(plan.response_ceiling,
                    LabelSet{1} << (std::ranges::find(labels, label) - labels.begin()))) {
            reject(
                "--ceiling {0}: its tools' answers would count as {1}, which the agent may not be shown; "
                "add response_ceiling = \"{1}\" under [labels]",
                argument, label);
        }
        if (!ceilings.emplace(server, label).second) reject("--ceiling names {} twice; keep one", server);
    }
    return ceilings;
}

// Each server starts in its sandbox, from the bytes that were measured.
Rehearsal greet_servers(Config config, const fs::path& state) {
    if (config.plan.servers.empty()) return {};
    // Pinning needs neither the agent nor the models' keys, which may not be there yet.
    config.plan.models.clear();
    config.plan.http.clear();
    config.plan.policy_files.reset();
    config.plan.telemetry.reset();
    if (!config.docker || !config.stdio_servers.empty()) {
        config.docker = false;
        config.agent = {.command = {"/bin/sh"}, .workdir = "/"};
    }
    const Rehearsal found = rehearse(config, state);
    if (found.failure) throw Failure(*found.failure);
    const auto demand = [](std::string_view kind, const std::string& name, const std::string& fault) {
        if (!fault.empty()) refuse("nothing was pinned: {} {}: {}", kind, name, fault);
    };
    const Plan& plan = config.plan;
    for (std::size_t i = 0; i < plan.servers.size(); ++i)
        demand("server", plan.servers[i].name, server_fault(plan, found, i));
    for (std::size_t i = 0; i < plan.tools.size(); ++i)
        demand(info(plan.tools[i].offer).noun, plan.tools[i].sink.alias, tool_fault(plan, found, i));
    return found;
}

std::string_view key_of_pin(std::string_view kind) {
    if (kind == "server") return "sha256";
    return kind == "instructions" ? kind : "definition";
}

std::string_view section_of_pin(std::string_view kind) {
    const auto* const offer = std::ranges::find(mcp::offers, kind, &mcp::OfferInfo::noun);
    return offer != mcp::offers.end() ? offer->plural : "servers";
}

class Pinning {
public:
    explicit Pinning(const Table& root) : root_(root), editor_(root.source()) {}

    void pin_server(const std::string& name, const std::string& digest) {
        const Table table = root_.table("servers").table(name);
        pin("server", name, table, digest, "", table.has("measure") ? "measure" : "command");
    }

    void pin_instructions(const std::string& name, const json::Value& found) {
        const Table table = root_.table("servers").table(name);
        if (found["status"].string() == "none" && !table.has("instructions")) return;
        pin("instructions", name, table, found["digest"].string(), found["text"].string(),
            table.has("url") ? "url" : "command");
    }

    void pin_definition(const Tool& tool, const json::Value& found) {
        const mcp::OfferInfo& kind = info(tool.offer);
        if (!kind.defined) return;
        pin(kind.noun, tool.sink.alias, root_.table(kind.plural).table(tool.sink.alias),
            found["digest"].string(), found["text"].string(), "server");
    }

    void add_tool(const std::string& alias, const std::string& server, const json::Value& listed,
                  const Ceilings& ceilings) {
        if (root_.table("tools").is_inline())
            root_.fail("tools", "an inline table cannot be added to; write each tool as [tools.ALIAS]");
        const std::string_view name = listed["name"].string();
        const std::string_view digest = listed["digest"].string();
        editor_.append(fmt::format("\n[tools.{}]\nserver = {}\n", alias, toml_string(server)));
        if (alias != name) editor_.append(fmt::format("name = {}\n", toml_string(name)));
        if (ceilings.contains(server)) {
            editor_.append(fmt::format("ceiling = {}\n", toml_string(ceilings.at(server))));
        } else {
            editor_.append("ceiling = \"public\"  # EDIT: the most that this tool may be sent\n");
        }
        editor_.append(fmt::format("definition = \"{}\"\n", digest));
        record("tool", alias, "added", "", digest, listed["text"].string());
    }

    // The file with its new pins, once that has been read back as meant.
    [[nodiscard]] std::string checked_text(const std::string& path) const {
        std::string text = editor_.result();
        if (text == root_.source()) return text;
        if (text.size() > Table::max_file) reject("{} would grow past 1 MiB; list fewer tools", path);
        const Table edited = Table::parse(text, path);
        std::ignore = read_config(edited, path);
        for (const json::Value& each : pins) {
            const std::string_view kind = each["kind"].string();
            const Table table = edited.table(section_of_pin(kind)).table(each["name"].string());
            if (bare_digest(table.text(key_of_pin(kind))) != each["digest"].string())
                table.fail("", "cannot be edited in place; write it as a table with a [header]");
        }
        return text;
    }

    json::Array pins;

private:
    static std::string bare_digest(std::string_view written) {
        const std::string digest = json::fold_case(written);
        return digest.substr(digest.starts_with("sha256:") ? 7 : 0);
    }

    void pin(std::string_view kind, const std::string& name, const Table& table, std::string_view digest,
             std::string_view text, std::string_view neighbour) {
        const std::string old = bare_digest(table.text(key_of_pin(kind)));
        if (old == digest) return record(kind, name, "same", old, digest, "");
        editor_.set(table, key_of_pin(kind), digest, neighbour);
        const bool placeholder = old.size() != digest.size();
        if (placeholder) return record(kind, name, "new", "", digest, text);
        record(kind, name, "changed", old, digest, text);
    }

    void record(std::string_view kind, const std::string& name, const char* status, std::string_view old,
                std::string_view digest, std::string_view text) {
        pins.emplace_back(json::Object{{"kind", kind},
                                       {"name", name},
                                       {"status", status},
                                       {"was", old.empty() ? json::Value() : json::Value(old)},
                                       {"digest", digest}});
        if (!text.empty()) pins.back().set("text", text);
    }

    const Table& root_;
    Editor editor_;
};

bool is_switched_off(const Table& server, const std::string& tool) {
    const auto lists = [&](const char* key) {
        return std::ranges::any_of(server.texts(key), [&](const std::string& pattern) {
            return pattern == tool || ::fnmatch(pattern.c_str(), tool.c_str(), 0) == 0;
        });
    };
    return lists("exclude_tools") || (server.has("include_tools") && !lists("include_tools"));
}

// Adds the listed tools that have no alias, or else returns their names, by server.
json::Value offer_tools(const Table& root, const Plan& plan, const Rehearsal& found, bool add,
                        const Ceilings& ceilings, Pinning& pinning) {
    std::vector<std::string> taken{"result", "stderr"};
    for (const SinkPlan* sink : plan.sinks()) taken.push_back(sink->alias);
    json::Value left = json::Object{};
    std::map<std::pair<std::string, std::string>, bool> seen;
    // Servers answer in any order, and the aliases must not depend on that.
    json::Array offered = found.unaliased;
    std::ranges::stable_sort(offered, {}, [](const json::Value& tool) { return tool["server"].integer(); });
    for (const json::Value& listed : offered) {
        if (listed["kind"].string() != "tool") continue;
        const std::string& server = plan.servers.at(listed["server"].integer().value_or(0)).name;
        const std::string name(listed["name"].string());
        if (name.empty() || name.contains('\0') || std::exchange(seen[{server, name}], true)) continue;
        if (is_switched_off(root.table("servers").table(server), name)) continue;
        if (add) {
            const bool clash = std::ranges::count(taken, name) != 0;
            const std::string alias = fresh_alias(clash ? fmt::format("{}_{}", server, name) : name, taken);
            pinning.add_tool(alias, server, listed, ceilings);
            continue;
        }
        if (left.find(server) == nullptr) left.set(server, json::Array{});
        left.find(server)->if_array()->emplace_back(name);
    }
    return left;
}

void show_unaliased(const json::Value& unaliased) {
    for (const auto& [server, names] : unaliased.object()) {
        std::string list;
        for (const json::Value& name : names.array())
            list += (list.empty() ? "" : ", ") + toml_key(name.string());
        say("Server {} also lists, with no alias (--add-tools adds them): {}", server, list);
    }
}

}  // namespace

int pin_command(const Options& options) {
    const Table root = Table::load(options.config);
    const fs::path state = state_folder(options.state);
    Config config = read_unpinned(root, options.config);
    check_exposure(config, state, {});
    const Ceilings ceilings = read_ceilings(options.ceilings, config.plan);

    Pinning pinning(root);
    for (const StdioServer& server : config.stdio_servers) {
        Server& planned = config.plan.servers[server.index];
        if (server.unmeasured) continue;
        planned.sha256 = measure(server, planned.name).sha256;
        pinning.pin_server(planned.name, planned.sha256);
    }
    const Rehearsal found = greet_servers(config, state);
    for (std::size_t i = 0; i < found.servers.size(); ++i)
        pinning.pin_instructions(config.plan.servers[i].name, found.servers[i]["instructions"]);
    for (std::size_t i = 0; i < found.tools.size(); ++i)
        pinning.pin_definition(config.plan.tools[i], found.tools[i]);
    const json::Value unaliased = offer_tools(root, config.plan, found, options.add_tools, ceilings, pinning);
    const std::string text = pinning.checked_text(options.config);
    const bool written = text != root.source();

    // The text comes first, so that nothing is trusted that could not be shown.
    if (written && !options.yes && ::isatty(STDIN_FILENO) == 1) {
        if (!operator_trusts(pinning.pins)) refuse("nothing was pinned, since you did not answer yes");
    } else if (!options.json && !pinning.pins.empty()) {
        const std::string lines = describe_pins(pinning.pins);
        say("{}", std::string_view(lines).substr(0, lines.size() - 1));
    }
    if (written) replace_file(options.config, root.source(), text);
    if (options.json) {
        const json::Object report{{"written", written}, {"pins", pinning.pins}, {"unaliased", unaliased}};
        say("{}", visible(json::dump(report)));
    } else {
        show_unaliased(unaliased);
        say("{} {}", options.config, written ? "was updated." : "is up to date.");
    }
    return 0;
}

}  // namespace cordon::inspector
