#include "inspector/tools/start/rules.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <functional>

#include "inspector/tools/profile/document.hpp"

namespace cordon::inspector::start {
namespace {

bool is_of_a_name(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

bool covers(const std::string& rule, const std::string& tool) {
    return ::fnmatch(rule.c_str(), tool.c_str(), 0) == 0;
}

class Move {
public:
    Move(const std::string& tool_prefix, const std::string& server,
         const std::map<std::string, std::string>& aliases)
        : old_prefix_(boost::replace_all_copy(tool_prefix, "SERVER", server)),
          new_prefix_(boost::replace_all_copy(tool_prefix, "SERVER", "cordon")) {
        for (const auto& [name, alias] : aliases) {
            std::string before = old_prefix_ + name;
            std::ranges::replace_if(before, std::not_fn(is_of_a_name), '_');  // As the agents do.
            new_names_.emplace(before, new_prefix_ + alias);
        }
        // Claude Code's name for a whole server. A rule with it now covers the other servers' tools too.
        if (tool_prefix.ends_with("__"))
            new_names_.emplace(boost::erase_tail_copy(old_prefix_, 2),
                               boost::erase_tail_copy(new_prefix_, 2));
    }

    // A rule is an item of a list, or a key. It stays, since the same text can be a pattern for files, and
    // the new names of the tools that it covered are put right after it.
    [[nodiscard]] json::Value followed(const json::Value& setting) const {
        if (setting.is_array()) return followed_list(setting.array());
        if (setting.is_object()) return followed_table(setting.object());
        return setting;
    }

private:
    [[nodiscard]] std::vector<std::string> lost_by(const std::string& rule) const {
        std::vector<std::string> names;
        for (const auto& [before, now] : new_names_) {
            if (covers(rule, before) && !covers(rule, now)) names.push_back(now);
        }
        return names;
    }

    [[nodiscard]] json::Array followed_list(const json::Array& items) const {
        json::Array list;
        for (const json::Value& item : items) {
            list.push_back(followed(item));
            for (const std::string& name : lost_by(std::string(item.string()))) list.emplace_back(name);
        }
        return list;
    }

    [[nodiscard]] json::Object followed_table(const json::Object& members) const {
        json::Object table;
        for (const auto& [key, value] : members) {
            table.push_back({key, value.is_string() ? followed_text(key, value.string()) : followed(value)});
            for (const std::string& name : lost_by(key)) {
                // Where several rules cover a tool, the last one decides.
                std::erase_if(table, [&name](const json::Member& earlier) { return earlier.key == name; });
                table.push_back({name, value});
            }
        }
        return table;
    }

    // A hook's matcher or command, or a prompt.
    [[nodiscard]] json::Value followed_text(std::string_view key, std::string_view text) const {
        std::string changed;
        while (!text.empty()) {
            const std::size_t size = std::ranges::find_if_not(text, is_of_a_name) - text.begin();
            const std::string word(text.substr(0, std::max<std::size_t>(size, 1)));
            changed += new_names_.contains(word) ? new_names_.at(word) : word;
            text.remove_prefix(word.size());
        }
        // What is left in a matcher is a regular expression. It may now fit other servers' tools too.
        if (key == "matcher") boost::replace_all(changed, old_prefix_, new_prefix_);
        return changed;
    }

    std::string old_prefix_, new_prefix_;
    std::map<std::string, std::string> new_names_;  // By the old one, each as the agent has it.
};

}  // namespace

void follow_moved_tools(json::Value& config, const std::string& tool_prefix, const std::string& server,
                        const std::map<std::string, std::string>& aliases) {
    json::Object* files = profile::place(config, {"agent", "files"}).if_object();
    if (files == nullptr || tool_prefix.empty()) return;
    const Move move(tool_prefix, server, aliases);
    for (json::Member& file : *files) {
        const json::Value settings = json::parse(file.value.string()).value_or(json::Value());
        if (settings.is_object()) file.value = json::dump(move.followed(settings));
    }
}

}  // namespace cordon::inspector::start
