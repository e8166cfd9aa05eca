#include "inspector/tools/profile/choice.hpp"

#include <algorithm>

#include "common/text/failure.hpp"

namespace cordon::inspector::profile {
namespace {

// The agent's own program renews its login outside, and a run should take up the new one soon.
constexpr const char* reread_after = "30s";

using Rows = std::vector<const json::Value*>;

bool fits(const json::Value& row, const Variables& variables) {
    return std::ranges::all_of(row["when"].array(), [&](const json::Value& condition) {
        return variables.holds(condition.string());
    });
}

void follow(const json::Value& row, Variables& variables, Rows& taken, Choice& choice) {
    if (row["refuse"].is_string()) reject("{}", row["refuse"].string());
    taken.push_back(&row);
    const json::Value assumed = variables.fill_tree(row["assume"]);
    for (const auto& [name, value] : assumed.object()) variables.assume(name, {std::string(value.string())});
    for (const json::Value& inner : row["each"].array()) {
        if (fits(inner, variables)) follow(inner, variables, taken, choice);
    }
    for (const json::Value& inner : row["first"].array()) {
        if (fits(inner, variables)) return follow(inner, variables, taken, choice);
    }
    choice.missing = row["first"].is_array() ? row["needs"].string() : "";
}

// `lead` is what the keys of this table's secret start with.
void read_from_its_file(json::Value& table, const std::string& lead, const Variables& variables) {
    const std::string name(table[lead + "env"].string());
    if (variables[name].source.empty()) return;
    table.take(lead + "env");
    table.set(lead + "command", list_of(variables.command_for(name)));
    table.set(lead + "refresh", reread_after);
}

void name_secrets(json::Value& model, const Variables& variables) {
    read_from_its_file(model, "key_", variables);
    if (model["headers"].is_object()) {
        for (json::Member& header : *model.find("headers")->if_object())
            read_from_its_file(header.value, "", variables);
    }
    Strings command = texts_of(model["key_command"]);
    if (command.empty() || !command.back().starts_with('@')) return;
    const Strings reader = variables.command_for(command.back().substr(1));
    command.pop_back();
    command.insert(command.end(), reader.begin(), reader.end());
    model.set("key_command", list_of(command));
}

}  // namespace

Choice choose(const Profile& profile, Variables variables) {
    Choice choice{.models = json::Object{}, .env = json::Object{}};
    Rows taken;
    follow(profile.tree, variables, taken, choice);
    // Only now, since an inner row may assume what an outer one uses.
    for (const json::Value* row : taken) {
        const json::Value models = variables.fill_tree((*row)["models"]);
        for (const auto& [alias, added] : models.object()) {
            json::Value& model = place(choice.models, {alias});
            json::Value allowed = model["allow"];
            extend(allowed, added["allow"]);
            merge(model, added);
            model.set("allow", std::move(allowed));
        }
        merge(choice.env, variables.fill_tree((*row)["env"]));
        merge(choice.after, variables.fill_tree((*row)["after"]));
        if (!(*row)["login"].is_string()) continue;
        choice.login = (*row)["login"].string();
        choice.expires = variables.fill((*row)["expires"].string()).value_or("");
    }
    for (json::Member& model : *choice.models.if_object()) name_secrets(model.value, variables);
    return choice;
}

}  // namespace cordon::inspector::profile
