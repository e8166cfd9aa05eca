#include "inspector/tools/start/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <regex>
#include <set>

#include "common/text/failure.hpp"
#include "inspector/tools/profile/document.hpp"

namespace cordon::inspector::start {
namespace {

bool is_of_a_name(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

bool covers(const std::string& rule, const std::string& tool) {
    return ::fnmatch(rule.c_str(), tool.c_str(), 0) == 0;
}

// The matcher of another event names something else, such as a file or the way in which a session began.
bool is_event_of_tools(std::string_view event) {
    return event.contains("Tool") || event.starts_with("Permission");
}

std::regex expression_of(const std::string& matcher) {
    try {
        return std::regex(matcher);
    } catch (const std::regex_error& error) {
        reject(
            "Cordon cannot tell which MCP tools the hook with the matcher {} is for ({}); write it as a "
            "regular expression with no lookbehind or named group, and with any plain \"-\" last in its "
            "brackets",
            json::dump(json::Value(matcher)), error.what());
    }
}

// The name with a "_" for each character that is neither of a name nor one of `also_kept`.
std::string respelled(std::string name, std::string_view also_kept = "") {
    std::ranges::replace_if(
        name, [also_kept](char c) { return !is_of_a_name(c) && !also_kept.contains(c); }, '_');
    return name;
}

// Gemini CLI keeps a "." or ":", and cuts the middle out of a long name. The other agents do neither.
std::set<std::string> spellings_of(const std::string& name) {
    constexpr std::size_t longest = 63, end_kept = 30;
    const std::string geminis = respelled(name, ".:");
    std::set<std::string> spellings{name, respelled(name), geminis};
    if (geminis.size() > longest)
        spellings.insert(geminis.substr(0, end_kept) + "..." + geminis.substr(geminis.size() - end_kept));
    return spellings;
}

class Move {
public:
    Move(const std::string& tool_prefix, const std::string& server,
         const std::map<std::string, std::string>& aliases)
        : old_prefix_(boost::replace_all_copy(tool_prefix, "SERVER", server)),
          new_prefix_(boost::replace_all_copy(tool_prefix, "SERVER", "cordon")),
          is_claude_codes_(tool_prefix.ends_with("__")) {
        for (const auto& [name, alias] : aliases) {
            for (const std::string& before : spellings_of(old_prefix_ + name))
                new_names_.emplace(before, new_prefix_ + alias);
        }
    }

    // A hook's own text can follow only a whole name that belongs to one tool. A hook that looks for the
    // start of a name would find nothing under the new one, and so would let the call through.
    void refuse_partial_names(const GuardHooks& guard) const {
        if (old_prefix_.empty()) return;
        for (const json::Value& group : guard.hooks.array()) {
            const std::string text = json::dump(group["hooks"]);
            const std::string part = partial_name_in(text);
            if (part.empty()) continue;
            reject(
                "a hook in {} looks for {}, which stops matching when Cordon serves those tools; take it out "
                "of the hook's command, and choose the tools with the hook's matcher",
                guard.name, json::dump(json::Value(part)));
        }
    }

    // A rule is an item of a list, or a key. It stays, since the same text can be a pattern for files, and
    // the new names of the tools that it covered are put right after it.
    [[nodiscard]] json::Value followed(std::string_view key, const json::Value& setting) const {
        if (setting.is_array()) return followed_list(key, setting.array());
        if (setting.is_object()) return followed_table(key, setting.object());
        return setting;
    }

private:
    [[nodiscard]] bool names_the_server(const std::string& word) const {
        return is_claude_codes_ && word + "__" == respelled(old_prefix_);
    }

    [[nodiscard]] std::string partial_name_in(std::string_view text) const {
        for (const std::string& prefix : spellings_of(old_prefix_)) {
            for (std::size_t at = text.find(prefix); at != text.npos; at = text.find(prefix, at + 1)) {
                const std::string_view rest = text.substr(at + prefix.size());
                std::string word =
                    prefix + std::string(rest.begin(), std::ranges::find_if_not(rest, is_of_a_name));
                const bool is_followed = word == respelled(word) && new_names_.count(word) == 1;
                const auto starts_so = [&word](const auto& names) { return names.first.starts_with(word); };
                if (!is_followed && std::ranges::any_of(new_names_, starts_so)) return word;
            }
        }
        return {};
    }

    [[nodiscard]] std::set<std::string> lost_by(const std::string& rule) const {
        std::set<std::string> names;
        for (const auto& [before, now] : new_names_) {
            if (names_the_server(rule) || (covers(rule, before) && !covers(rule, now))) names.insert(now);
        }
        return names;
    }

    // A pattern such as "c*" fits a new name by chance, and could override a rule in this table or another.
    void refuse_chance_match(const std::string& rule) const {
        for (const auto& [before, now] : new_names_) {
            if (!covers(rule, now) || covers(rule, before) || rule.starts_with(new_prefix_)) continue;
            reject("your rule {} would also cover {} once Cordon serves it as {}; write a narrower pattern",
                   json::dump(json::Value(rule)), before, now);
        }
    }

    [[nodiscard]] json::Array followed_list(std::string_view key, const json::Array& items) const {
        json::Array list;
        for (const json::Value& item : items) {
            list.push_back(followed(key, item));
            for (const std::string& name : lost_by(std::string(item.string()))) list.emplace_back(name);
        }
        return list;
    }

    [[nodiscard]] json::Object followed_table(std::string_view owner, const json::Object& members) const {
        json::Object table;
        for (const auto& [key, value] : members) {
            const bool matches_tools = key == "matcher" && is_event_of_tools(owner);
            table.push_back({key, value.is_string() ? followed_text(value.string(), matches_tools)
                                                    : followed(key, value)});
            if (owner == "permission" || owner == "tools") refuse_chance_match(key);
            for (const std::string& name : lost_by(key)) {
                // Where several rules cover a tool, the last one decides.
                std::erase_if(table, [&name](const json::Member& earlier) { return earlier.key == name; });
                table.push_back({name, value});
            }
        }
        return table;
    }

    [[nodiscard]] json::Value followed_text(std::string_view text, bool matches_tools) const {
        // With no prefix, a tool's name is an ordinary word.
        if (old_prefix_.empty()) return std::string(text);
        const auto is_of_a_list = [](char c) { return is_of_a_name(c) || c == '|' || c == ',' || c == ' '; };
        const bool lists_names = is_claude_codes_ && std::ranges::all_of(text, is_of_a_list);
        if (matches_tools && text != "*" && !lists_names) return followed_expression(std::string(text));
        return followed_words(text, matches_tools);
    }

    // It is tried on each old name, since no change to its text would keep its meaning.
    [[nodiscard]] std::string followed_expression(std::string matcher) const {
        const std::regex expression = expression_of(matcher);
        std::set<std::string> wanted, gained;
        for (const auto& [before, now] : new_names_) {
            if (std::regex_search(before, expression)) wanted.insert(now);
        }
        for (const auto& [before, now] : new_names_) {
            // One that needs the whole word "cordon" was written for the new name.
            const std::string elsewhere = boost::replace_first_copy(now, "cordon", "cordo?");
            if (!wanted.contains(now) && std::regex_search(now, expression) &&
                std::regex_search(elsewhere, expression))
                gained.insert(now);
        }
        if (!gained.empty()) matcher = fmt::format("^(?!(?:{})$).*(?:{})", fmt::join(gained, "|"), matcher);
        for (const std::string& name : wanted) {
            if (!std::regex_search(name, expression)) matcher += "|^" + name + '$';
        }
        return matcher;
    }

    // A hook's command, a matcher that lists names, or a prompt.
    [[nodiscard]] std::string followed_words(std::string_view text, bool is_list) const {
        std::string changed;
        while (!text.empty()) {
            const std::size_t size = std::ranges::find_if_not(text, is_of_a_name) - text.begin();
            const std::string word(text.substr(0, std::max<std::size_t>(size, 1)));
            if (names_the_server(word))
                changed += boost::erase_tail_copy(new_prefix_, 2);
            else
                changed += followed_word(word, is_list);
            text.remove_prefix(word.size());
        }
        return changed;
    }

    // Only a list has room for several tools in the place of one.
    [[nodiscard]] std::string followed_word(const std::string& word, bool is_list) const {
        const auto [first, end] = new_names_.equal_range(word);
        if (first == end) return word;
        std::string names = first->second;
        for (auto other = std::next(first); is_list && other != end; ++other) names += '|' + other->second;
        return names;
    }

    std::string old_prefix_, new_prefix_;
    bool is_claude_codes_;  // It has a name for a whole server, and takes a matcher of plain names as a list.
    // By the old one, each as the agent has it. "pay.back" and "pay_back" can have had the same.
    std::multimap<std::string, std::string> new_names_;
};

}  // namespace

void follow_moved_tools(json::Value& config, const std::vector<GuardHooks>& guards,
                        const std::string& tool_prefix, const std::string& server,
                        const std::map<std::string, std::string>& aliases) {
    json::Object* files = profile::place(config, {"agent", "files"}).if_object();
    if (files == nullptr) return;
    const Move move(tool_prefix, server, aliases);
    for (const GuardHooks& guard : guards) move.refuse_partial_names(guard);
    for (json::Member& file : *files) {
        const json::Value settings = json::parse(file.value.string()).value_or(json::Value());
        if (settings.is_object()) file.value = json::dump(move.followed(file.key, settings));
    }
}

}  // namespace cordon::inspector::start
