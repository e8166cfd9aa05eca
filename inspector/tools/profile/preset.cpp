#include "inspector/tools/profile/preset.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "inspector/shell_word.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/profile/choice.hpp"

namespace cordon::inspector::profile {
namespace {

// The words of `batch`, with the usual arguments in place of "@", or else at the end.
Strings batch_command(const Profile& profile) {
    const fs::path folder = profile["package"].is_string() ? "/agent/node_modules/.bin" : "/agent";
    Strings command = profile.texts("batch");
    const Strings usual = profile.texts("arguments");
    auto mark = std::ranges::find(command, "@");
    if (mark != command.end()) mark = command.erase(mark);
    command.insert(mark, usual.begin(), usual.end());
    command.insert(command.begin(), folder / fs::path(profile.text("program")).filename());
    return command;
}

json::Value batch_agent(const Profile& profile, const Choice& choice) {
    json::Value agent = json::Object{{"protocol", "text"},
                                     {"command", list_of(batch_command(profile))},
                                     {"env", choice.env},
                                     {"files", profile["files"]}};
    for (const json::Value& settings : profile["settings"].array()) {
        if (!settings["batch"].is_true()) continue;
        json::Value tree = settings["before"];
        merge(tree, settings["after"]);
        const std::string name(settings["file"].string());
        place(agent, {"files", name}) = settings_text(name, Variables().fill_tree(tree));
    }
    return agent;
}

std::string install_advice(const Profile& profile) {
    if (!profile["package"].is_string())
        return fmt::format("put {} into ./agent", shell_word(profile.text("program")));
    const std::string version = profile["version"].is_string() ? '@' + profile.text("version") : "";
    return "npm install --prefix ./agent " + shell_word(profile.text("package") + version);
}

// The template, with a text in place of each word between two "@".
std::string fill_template(const std::map<std::string, std::string>& texts) {
    const std::string form = shared_text("preset.toml");
    std::string out;
    std::size_t done = 0;
    for (std::size_t open = form.find('@'); open != std::string::npos; open = form.find('@', done)) {
        const std::size_t close = form.find('@', open + 1);
        const auto text = texts.find(form.substr(open + 1, close - open - 1));
        out += form.substr(done, open - done) + (text != texts.end() ? text->second : "");
        done = close + 1;
    }
    return out + form.substr(done);
}

}  // namespace

std::string preset_of(const Profile& profile) {
    Variables variables;
    variables.set(profile.text("key"), {"set"});
    Choice choice = choose(profile, variables);
    for (json::Member& model : *choice.models.if_object()) model.value.set("ceiling", "confidential");
    return fill_template({{"TITLE", profile["title"].is_string() ? profile.text("title") : profile.name},
                          {"INSTALL", install_advice(profile)},
                          {"AGENT", to_toml(json::Object{{"agent", batch_agent(profile, choice)}})},
                          {"MODELS", to_toml(json::Object{{"models", choice.models}}).substr(1)}});
}

json::Value usual_limits() {
    return tree_of(Table::parse(fill_template({}), "preset.toml").table("limits"));
}

std::string settings_text(const fs::path& name, const json::Value& tree) {
    return name.extension() == ".toml" ? to_toml(tree) : json::dump(tree);
}

}  // namespace cordon::inspector::profile
