#include "inspector/tools/profile/profile.hpp"

#include <algorithm>
#include <tuple>

#include "common/text/failure.hpp"
#include "inspector/tools/profile/variables.hpp"

namespace cordon::inspector::profile {
namespace {

constexpr std::pair<std::string_view, std::string_view> shipped[]{
#include "inspector/tools/profile/profiles_built.hpp"
};

// The keys that a table may have, by their type.
struct Shape {
    Words texts, lists, text_tables, tables, flags, others;
};

void check_shape(const Table& table, const Shape& shape) {
    Words known;
    for (const Words& keys :
         {shape.texts, shape.lists, shape.text_tables, shape.tables, shape.flags, shape.others})
        known.insert(known.end(), keys.begin(), keys.end());
    table.only(known);
    for (const std::string_view key : shape.texts) std::ignore = table.text(key);
    for (const std::string_view key : shape.lists) std::ignore = table.texts(key);
    for (const std::string_view key : shape.tables) std::ignore = table.table(key);
    for (const std::string_view key : shape.flags) std::ignore = table.flag(key);
    for (const std::string_view key : shape.text_tables) {
        for (const std::string& name : table.table(key).keys()) std::ignore = table.table(key).text(name);
    }
}

// The profile itself is a row too, with more keys.
void check_row(const Table& row, Shape shape = {}) {
    shape.texts.insert(shape.texts.end(), {"needs", "refuse", "login", "expires"});
    shape.lists.emplace_back("when");
    shape.text_tables.insert(shape.text_tables.end(), {"assume", "env"});
    shape.tables.insert(shape.tables.end(), {"models", "after"});
    shape.others.insert(shape.others.end(), {"each", "first"});
    check_shape(row, shape);
    for (const char* key : {"each", "first"}) {
        for (const Table& inner : row.tables(key)) check_row(inner);
    }
}

void check_in_home(const Table& table, std::string_view key, const fs::path& path) {
    if (path.empty() || path.is_absolute() || path.string().starts_with('~') ||
        std::ranges::count(path, "..") != 0)
        table.fail(key, R"(a path here starts inside HOME, as ".agent/notes.md" does)");
}

void check_profile(const Table& root) {
    check_row(root, {.texts = {"program", "title", "package", "version", "key", "headers"},
                     .lists = {"arguments", "batch", "resume", "variables", "bring", "imports", "mention",
                               "carry", "tool_prefixes"},
                     .text_tables = {"places", "files"},
                     .others = {"settings"}});
    root.require("program", "\"NAME\"");
    if (root.text("program").empty()) root.fail("program", "must name a program");
    for (const char* key : {"bring", "imports"}) {
        for (const std::string& path : root.texts(key)) check_in_home(root, key, path);
    }
    for (const Table& settings : root.tables("settings")) {
        check_shape(settings,
                    {.texts = {"file", "environment"},
                     .lists = {"keep", "guards", "unused", "servers", "disabled_servers", "allowed_servers"},
                     .text_tables = {"read"},
                     .tables = {"before", "after"},
                     .flags = {"quiet", "batch", "server_switches"}});
        check_in_home(settings, "file", settings.text("file"));
    }
}

Profile complete(const std::string& name, const Table& root) {
    check_profile(root);
    json::Value tree = shared_tree("defaults.toml");
    if (!root.has("models") && !root.has("each") && !root.has("first"))
        merge(tree, shared_tree("any-model.toml"));
    const json::Value usual_variables = tree["variables"];
    merge(tree, tree_of(root));
    extend(place(tree, {"variables"}), usual_variables);
    // Nothing is known of where this agent keeps what it learns.
    if (!root.has("carry")) tree.set("carry", json::Array{"/*", "!/.cache/"});
    return {name, std::move(tree)};
}

fs::path users_folder() {
    return own_folder("XDG_CONFIG_HOME", ".config") / "agents";
}

std::string shipped_text(const std::string& path) {
    const auto* found =
        std::ranges::find(shipped, path, &std::pair<std::string_view, std::string_view>::first);
    return found != std::end(shipped) ? std::string(found->second) : "";
}

}  // namespace

Words shipped_names() {
    Words names;
    for (const auto& [path, text] : shipped) {
        if (!path.contains('/')) names.push_back(path.substr(0, path.rfind('.')));
    }
    return names;
}

Strings profile_names() {
    const Words built_in = shipped_names();
    Strings names(built_in.begin(), built_in.end());
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(users_folder(), absent)) {
        const fs::path& file = entry.path();
        if (file.extension() == ".toml") names.push_back(file.stem());
    }
    return names;
}

Profile load_profile(const std::string& name) {
    const fs::path own = users_folder() / (name + ".toml");
    std::error_code absent;
    if (!name.contains('/') && fs::exists(fs::symlink_status(own, absent)))
        return complete(name, Table::load(own));
    const Words names = shipped_names();
    if (std::ranges::count(names, name) != 0)
        return complete(name, Table::parse(shipped_text(name + ".toml"), "the profile " + name));
    for (const std::string_view each : names) {
        const std::string file = std::string(each) + ".toml";
        if (Table::parse(shipped_text(file), file).text("program") == name)
            return load_profile(std::string(each));
    }
    const Strings known = profile_names();
    reject("cannot start \"{}\"; {} For another agent, write program = \"NAME\" into {}", name,
           suggest(name, {known.begin(), known.end()}), (users_folder() / "NAME.toml").string());
}

std::string shared_text(const std::string& name) {
    return shipped_text("shared/" + name);
}

json::Value shared_tree(const std::string& name) {
    return tree_of(Table::parse(shared_text(name), name));
}

}  // namespace cordon::inspector::profile
