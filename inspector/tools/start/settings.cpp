#include "inspector/tools/start/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/config/config.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/tools/start/credential_looks.hpp"
#include "inspector/tools/start/imports.hpp"

namespace cordon::inspector::start {
namespace {

using profile::member;
using profile::place;
using profile::texts_of;

Strings joined(Strings first, const Strings& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

class Bringer {
public:
    Bringer(const profile::Profile& agent, Views& views) : agent_(agent), views_(views) {
        out_.variables = profile::Variables::of_environment();
        out_.variables.set("PROJECT", {views.project()});
        places_ = out_.variables.fill_tree(agent["places"]);
    }

    SetUp bring() && {
        for (const json::Value& rules : agent_["settings"].array()) read_settings(rules);
        for (const std::string& pattern : agent_.texts("bring")) {
            const fs::path folder = fs::path(pattern).parent_path();
            for (const fs::path& path : on_host(pattern)) {
                // As in a shell, a "*" does not take hidden names.
                if (pattern.ends_with("/*") && path.filename().string().starts_with('.')) continue;
                views_.bring(path, folder / path.filename());
            }
        }
        for (const std::string& name : agent_.texts("imports")) {
            for (const fs::path& path : on_host(name)) bring_imports(path, name, views_);
        }
        for (const std::string& pattern : agent_.texts("mention")) {
            for (const fs::path& path : on_host(pattern)) views_.leave_out_file(path);
        }
        for (const auto& [name, known] : out_.variables.all()) {
            if (is_passed(name) && !known.value.empty()) out_.env.set(name, known.value);
        }
        return std::move(out_);
    }

private:
    // What is on the host for a name in the agent's HOME. The longest of `places` that it starts with moves
    // it.
    [[nodiscard]] std::vector<fs::path> on_host(const fs::path& name) const {
        for (fs::path start = name; !start.empty(); start = start.parent_path()) {
            const fs::path moved = places_[start.string()].string();
            if (moved.is_absolute())
                return matches(moved, start == name ? "" : name.lexically_relative(start).string());
        }
        return matches(views_.home(), name);
    }

    [[nodiscard]] bool is_passed(const std::string& name) const {
        return std::ranges::any_of(agent_.texts("variables"), [&name](const std::string& pattern) {
            return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
        });
    }

    // A damaged file of settings may hold rules, which must not be lost. One of credentials may not be
    // needed.
    json::Value content_of(const fs::path& file, bool of_credentials) {
        try {
            return fs::file_size(file) == 0 ? json::Value() : profile::read_tree(file);
        } catch (const Failure&) {
            if (!of_credentials) throw;
            views_.leave_out(views_.short_name(file) + " (it cannot be read)");
            return {};
        }
    }

    void read_settings(const json::Value& rules) {
        const std::string name(rules["file"].string());
        json::Value tree = out_.variables.fill_tree(rules["before"]);
        for (const fs::path& file : on_host(name)) {
            if (is_within(fs::canonical(file), views_.project()) && rules["quiet"].is_true())
                reject("the project holds {}, with your credentials; name another folder", file.string());
            views_.keep_back(file);
            const json::Value given = content_of(file, rules["quiet"].is_true());
            read_variables(rules, file, given);
            read_servers(rules, file, given);
            const json::Value kept = kept_of(rules, file, given);
            note_guards(rules, file, given, kept);
            profile::merge(tree, kept);
            if (!rules["quiet"].is_true() && !rules["server_switches"].is_true())
                name_the_rest(rules, file, given, {});
        }
        profile::merge(tree, out_.variables.fill_tree(rules["after"]));
        if (!tree.object().empty()) out_.files.set(name, std::move(tree));
    }

    void read_variables(const json::Value& rules, const fs::path& file, const json::Value& given) {
        const auto known_at = [&](const Strings& path) -> profile::Variables::Known {
            const json::Value& value = member(given, path);
            const std::string_view text = value.string();
            // opencode's way to name a variable.
            if (text.starts_with("{env:") && text.ends_with('}')) {
                const std::string name(text.substr(5, text.size() - 6));
                return {environment_value(name), {name}};
            }
            return {value.is_number() || value.is_bool() ? json::dump(value) : std::string(text),
                    joined({file}, path)};
        };
        const std::string environment(rules["environment"].string());
        for (const auto& [name, value] : given[environment].object()) {
            if (name != "PROJECT") out_.variables.set(name, known_at({environment, name}));
            const bool is_used = is_passed(name) || json::dump(agent_.tree).contains(name) ||
                                 json::fold_case(name).ends_with("_proxy") || name == "NODE_EXTRA_CA_CERTS";
            if (!is_used) leave_out(file, {environment, name});
        }
        for (const auto& [name, dotted] : rules["read"].object()) {
            const Strings path = out_.variables.fill_path(dotted.string());
            if (!path.empty()) out_.variables.assume(name, known_at(path));
        }
    }

    void read_servers(const json::Value& rules, const fs::path& file, const json::Value& given) {
        for (const std::string& dotted : texts_of(rules["servers"])) {
            const Strings path = out_.variables.fill_path(dotted);
            for (const auto& [name, entry] : member(given, path).object())
                out_.servers[name] = {entry, joined(joined({file}, path), {name})};
        }
        // The agent's own settings cannot stop a server once Cordon serves its tools under another name.
        std::erase_if(out_.servers,
                      [&](const auto& server) { return is_switched_off(server.first, rules, given); });
    }

    [[nodiscard]] bool is_switched_off(const std::string& server, const json::Value& rules,
                                       const json::Value& given) const {
        const auto is_its_name = [&server](std::string_view name) {
            return json::fold_case(name) == json::fold_case(server);
        };
        for (const std::string& dotted : texts_of(rules["disabled_servers"])) {
            const Strings path = out_.variables.fill_path(dotted);
            const json::Value& names = member(given, path);
            if (std::ranges::any_of(names.array(), is_its_name, &json::Value::string)) return true;
        }
        for (const std::string& dotted : texts_of(rules["allowed_servers"])) {
            const Strings path = out_.variables.fill_path(dotted);
            const json::Value& names = member(given, path);
            if (names.is_array() && std::ranges::none_of(names.array(), is_its_name, &json::Value::string))
                return true;
        }
        if (!rules["server_switches"].is_true()) return false;
        if (!given.is_object()) return true;  // As the agent takes a file that a crash has emptied.
        return std::ranges::any_of(given.object(), [&is_its_name](const json::Member& each) {
            return is_its_name(each.key) && json::dump(each.value["enabled"]) == "false";
        });
    }

    json::Value kept_of(const json::Value& rules, const fs::path& file, const json::Value& given) {
        json::Value kept;
        for (const std::string& dotted : texts_of(rules["keep"])) {
            const Strings path = out_.variables.fill_path(dotted);
            json::Value value = member(given, path);
            if (path.empty() || value.is_null()) continue;
            move_paths(value);
            bool removed = false;
            if (!is_prohibition(path.back()) && !remove_credentials(value, removed)) {
                leave_out(file, path);
                continue;
            }
            if (removed)
                views_.leave_out(
                    fmt::format("what looks like a secret in {} of {}", dotted, views_.short_name(file)));
            place(kept, path) = std::move(value);
        }
        return kept;
    }

    void note_guards(const json::Value& rules, const fs::path& file, const json::Value& given,
                     const json::Value& kept) {
        if (given["disableAllHooks"].is_true()) return;
        for (const std::string& dotted : texts_of(rules["guards"])) {
            const Strings path = out_.variables.fill_path(dotted);
            json::Value whole = member(given, path);
            move_paths(whole);
            if (whole.array().empty()) continue;
            const bool is_cut = json::dump(whole) != json::dump(member(kept, path));
            out_.guards.push_back({dotted + " of " + views_.short_name(file), std::move(whole), is_cut});
        }
    }

    // A hook often names its script by the whole path, and that script is brought to another HOME.
    void move_paths(json::Value& value) const {
        if (json::Array* items = value.if_array()) {
            for (json::Value& item : *items) move_paths(item);
        } else if (json::Object* members = value.if_object()) {
            for (json::Member& each : *members) move_paths(each.value);
        } else if (std::string* text = value.if_string()) {
            for (const std::string& pattern : agent_.texts("bring")) {
                const std::string name = pattern.substr(0, pattern.find('*'));
                const std::string outside = views_.home() / name;
                const std::string inside = fs::path(sandbox_home) / name;
                for (std::size_t at = text->find(outside); at != text->npos;
                     at = text->find(outside, at + inside.size()))
                    text->replace(at, outside.size(), inside);
            }
        }
    }

    void name_the_rest(const json::Value& rules, const fs::path& file, const json::Value& table,
                       const Strings& above) {
        Strings handled{std::string(rules["environment"].string()), "$schema"};
        for (const char* list : {"keep", "unused", "servers", "disabled_servers", "allowed_servers"})
            handled = joined(handled, texts_of(rules[list]));
        for (const auto& [name, dotted] : rules["read"].object()) handled.emplace_back(dotted.string());
        for (const auto& [key, value] : table.object()) {
            const Strings path = joined(above, {key});
            const std::string dotted = fmt::format("{}", fmt::join(path, "."));
            if (std::ranges::count(handled, dotted) != 0 || !member(rules["after"], path).is_null()) continue;
            if (std::ranges::any_of(
                    handled, [&dotted](const std::string& each) { return each.starts_with(dotted + '.'); })) {
                name_the_rest(rules, file, value, path);
            } else {
                leave_out(file, path);
            }
        }
    }

    void leave_out(const fs::path& file, const Strings& path) {
        views_.leave_out(fmt::format("{} of {}", fmt::join(path, "."), file.filename().string()));
    }

    const profile::Profile& agent_;
    Views& views_;
    json::Value places_;
    SetUp out_;
};

}  // namespace

SetUp bring_set_up(const profile::Profile& agent, Views& views) {
    return Bringer(agent, views).bring();
}

}  // namespace cordon::inspector::start
