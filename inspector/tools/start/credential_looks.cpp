#include "inspector/tools/start/credential_looks.hpp"

#include <algorithm>

#include "common/text/suggest.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

bool is_credentials_name(std::string_view name) {
    const std::string folded = json::fold_case(name);
    return std::ranges::any_of(
        Words{"key", "token", "secret", "password", "passwd", "authorization", "bearer", "cookie"},
        [&folded](std::string_view ending) { return folded.ends_with(ending); });
}

// Not a variable, a path, a pattern or a word of prose.
bool could_be_its_value(std::string_view word) {
    return word.size() >= 6 && word.find_first_of("$*") == word.npos && !word.starts_with('/') &&
           word.find_first_not_of("abcdefghijklmnopqrstuvwxyz.,") != word.npos;
}

bool is_random_run(std::string_view run) {
    const auto digits = std::ranges::count_if(run, [](char c) { return c >= '0' && c <= '9'; });
    return run.size() >= 20 && digits >= 2;
}

bool has_password(std::string_view url) {
    if (!url.contains("://")) return false;
    url.remove_prefix(url.find("://") + 3);
    const std::string_view authority = url.substr(0, url.find('/'));
    return authority.contains('@') && authority.substr(0, authority.find('@')).contains(':');
}

// A login in a URL or after curl's -u, or a variable such as TOKEN that is set to a plain word.
bool is_given_outright(const Words& words) {
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::string_view word = words[i];
        if (has_password(word)) return true;
        if (word.find_first_of("$*/") != word.npos) continue;
        if (i > 0 && (words[i - 1] == "-u" || words[i - 1] == "--user") && word.contains(':')) return true;
        const std::size_t equals = word.find('=');
        if (equals != word.npos && is_credentials_name(word.substr(0, equals)) && word.size() - equals > 6)
            return true;
    }
    return false;
}

}  // namespace

bool looks_like_credential(std::string_view text) {
    if (std::ranges::any_of(proc::split(text, " \t\r\n\"'`/\\._-:;@=,&?|(){}[]<>$*#"), is_random_run))
        return true;
    if (is_given_outright(proc::split(text, " \t\r\n\"'"))) return true;
    for (const std::string_view line : proc::split(text, "\r\n")) {
        const auto words = proc::split(line, " \t\"'=:&?()");
        for (std::size_t i = 1; i < words.size(); ++i) {
            if (is_credentials_name(words[i - 1]) && could_be_its_value(words[i])) return true;
        }
    }
    return false;
}

bool is_prohibition(std::string_view key) {
    return key == "deny" || key == "exclude";
}

bool remove_credentials(json::Value& value, bool& removed) {
    if (json::Array* items = value.if_array()) {
        json::Array kept;
        for (json::Value& item : *items) {
            if (remove_credentials(item, removed)) kept.push_back(std::move(item));
        }
        removed = removed || kept.size() != items->size();
        *items = std::move(kept);
        return true;
    }
    json::Object* members = value.if_object();
    if (members == nullptr) return !looks_like_credential(value.string());
    const auto names_one = [](const json::Member& each) {
        if (is_prohibition(each.key) || each.value.string() == "deny") return false;
        return looks_like_credential(each.key) ||
               (is_credentials_name(each.key) && each.value.string().size() >= 6);
    };
    removed = std::erase_if(*members, names_one) != 0 || removed;
    return std::ranges::all_of(*members, [&removed](json::Member& each) {
        return is_prohibition(each.key) || remove_credentials(each.value, removed);
    });
}

}  // namespace cordon::inspector::start
