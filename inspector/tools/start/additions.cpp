#include "inspector/tools/start/additions.hpp"

#include <ranges>
#include <span>

#include "inspector/host/environment.hpp"
#include "inspector/tools/profile/variables.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

// The keys of a configuration that name files of the host. A "*" is any member.
constexpr std::string_view path_keys =
    "sandbox.read_only.* policy.files audit.sign_key transcript.recipient models.*.key_file *.*.ca_file "
    "*.*.headers.*.file telemetry.ca_file telemetry.headers.*.file servers.*.read servers.*.write "
    "servers.*.measure servers.*.workdir servers.*.env.*.file servers.*.oauth.client_secret.file";
constexpr std::string_view command_keys =
    "models.*.key_command *.*.headers.*.command telemetry.headers.*.command servers.*.env.*.command "
    "servers.*.oauth.client_secret.command";

void collect(json::Value& tree, std::span<const std::string_view> keys, std::vector<json::Value*>& found) {
    if (keys.empty()) return found.push_back(&tree);
    if (!tree.is_object()) return;
    for (json::Member& each : *tree.if_object()) {
        if (keys[0] == "*" || keys[0] == each.key) collect(each.value, keys.subspan(1), found);
    }
}

std::vector<json::Value*> values_at(json::Value& tree, std::string_view dotted_keys) {
    std::vector<json::Value*> found;
    for (const std::string_view dotted : proc::split(dotted_keys, " "))
        collect(tree, proc::split(dotted, "."), found);
    return found;
}

void make_whole(json::Value& value, const fs::path& folder) {
    if (json::Array* items = value.if_array()) {
        for (json::Value& item : *items) make_whole(item, folder);
    }
    const std::string_view path = value.string();
    if (path.empty()) return;
    const fs::path whole =
        path.starts_with("~/") ? fs::path(environment_value("HOME")) / path.substr(2) : folder / path;
    value = whole.lexically_normal().string();
}

}  // namespace

bool names_a_key(const json::Value& model) {
    return !model["key_env"].is_null() || !model["key_file"].is_null() || !model["key_command"].is_null() ||
           !model["headers"]["Authorization"].is_null();
}

fs::path start_file() {
    return profile::own_folder("XDG_CONFIG_HOME", ".config") / "start.toml";
}

void settle_paths(json::Value& config, const fs::path& folder) {
    for (json::Value* value : values_at(config, path_keys)) make_whole(*value, folder);
    for (json::Value* command : values_at(config, command_keys)) {
        if (command->array().empty()) continue;
        // Any word may be a script, which the command would have found from that folder.
        for (json::Value& word : *command->if_array()) {
            std::error_code absent;
            const bool is_program = &word == command->array().data();
            if (is_program ? word.string().contains('/')
                           : fs::is_regular_file(folder / word.string(), absent))
                make_whole(word, folder);
        }
    }
    for (json::Value* server : values_at(config, "servers.*")) {
        if (!(*server)["command"].is_null() && (*server)["workdir"].is_null())
            server->set("workdir", folder.string());
    }
}

void add_over(json::Value& config, const json::Value& added) {
    json::Value rest = added;
    for (const std::string_view dotted : {"workspace.exclude", "workspace.include", "policy.files"}) {
        const auto parts = proc::split(dotted, ".");
        const profile::Strings path(parts.begin(), parts.end());
        if (!profile::member(added, path).is_array() || !profile::member(config, path).is_array()) continue;
        json::Array both = profile::member(config, path).array();
        std::ranges::copy(profile::member(added, path).array(), std::back_inserter(both));
        profile::place(rest, path) = std::move(both);
    }
    // A model has one key, and the user's replaces the one that was found.
    for (const auto& [alias, model] : added["models"].object()) {
        if (!names_a_key(model) || !config["models"][alias].is_object()) continue;
        json::Value& found = profile::place(config, {"models", alias});
        for (const char* key : {"key_env", "key_file", "key_command", "key_refresh"}) found.take(key);
        if (json::Value* headers = found.find("headers")) headers->take("Authorization");
    }
    profile::merge(config, rest);
}

Additions::Additions(const std::string& config) : tree_(json::Object{}) {
    std::error_code absent;
    if (fs::exists(fs::symlink_status(start_file(), absent))) add(start_file());
    if (!config.empty()) add(config);
}

void Additions::add(const fs::path& file) {
    const Table& table = tables_.emplace_back(Table::load(file));
    paths_.push_back(table.folder() / file.filename());
    if (table.table("workspace").has("path"))
        table.table("workspace")
            .fail("path", "`cordon start` takes the project from its command line; remove it");
    json::Value tree = profile::tree_of(table);
    settle_paths(tree, table.folder());
    add_over(tree_, tree);
}

Failure Additions::locate(Failure failure, std::string_view composed_name) const {
    // "NAME:LINE: KEY.KEY: problem"
    const std::size_t start = failure.message.find(": ", composed_name.size());
    if (!failure.message.starts_with(composed_name) || start == std::string::npos) return failure;
    const std::string rest = failure.message.substr(start + 2);
    const auto keys = proc::split(std::string_view(rest).substr(0, rest.find(": ")), ".");
    std::size_t deepest = 0;
    for (Table table : tables_) {
        for (std::size_t i = 0; i < keys.size() && table.has(keys[i]); ++i) {
            if (i >= deepest) failure.message = table.origin(keys[i]) + ": " + rest;
            deepest = std::max(deepest, i);
            if (!table.is_table(keys[i])) break;
            table = table.table(keys[i]);
        }
    }
    return failure;
}

}  // namespace cordon::inspector::start
