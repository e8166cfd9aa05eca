#include "gatewayd/fetcher/summary.hpp"

#include <algorithm>

#include "common/json/json.hpp"
#include "common/protocol/fetcher.hpp"
#include "common/sys/fd.hpp"

namespace cordon::fetcher {
namespace {

constexpr std::size_t max_name = 64;

void skip(std::string_view& text, std::string_view characters) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

std::string take_word(std::string_view& text, std::string_view ends) {
    std::string word(text.substr(0, text.find_first_of(ends)));
    text.remove_prefix(word.size());
    return word;
}

std::string take_value(std::string_view& text) {
    if (!text.starts_with('"')) return take_word(text, ", \t");
    std::string value;
    std::size_t at = 1;
    for (; at < text.size() && text[at] != '"'; ++at) {
        if (text[at] == '\\' && at + 1 < text.size()) ++at;
        value += text[at];
    }
    text.remove_prefix(std::min(at + 1, text.size()));
    return value;
}

std::string line_of_scalar(std::string_view name, const json::Value& value) {
    if (value.is_number() || value.is_bool()) return line_of(name, json::dump(value));
    return line_of(name, value.string());
}

}  // namespace

std::string line_of(std::string_view name, std::string_view value) {
    if (value.empty() || !std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; })) return "";
    return std::string(name).append(" ").append(value).append("\n");
}

std::string summarize_challenge(std::string_view header) {
    std::string lines;
    bool bearer = false;
    for (skip(header, ", \t"); !header.empty(); skip(header, ", \t")) {
        const std::string word = json::fold_case(take_word(header, "=, \t"));
        skip(header, " \t");
        if (!header.starts_with('=')) {
            bearer = word == "bearer";
            continue;
        }
        skip(header, "= \t");
        const std::string value = take_value(header);
        if (bearer && word == "scope") lines += line_of(challenged_scope, value);
        if (bearer && word == "resource_metadata") lines += line_of(challenged_metadata, value);
    }
    return lines;
}

std::string summarize_json(std::string_view text) {
    const json::Value answer = json::parse(without_bom(text), {.levels = 2}).value_or(json::Value());
    std::string lines;
    for (const auto& [name, value] : answer.object()) {
        if (name.empty() || name.size() > max_name ||
            name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != name.npos)
            continue;
        lines += line_of_scalar(name, value);
        for (const json::Value& item : value.array()) lines += line_of_scalar(name, item);
    }
    return lines;
}

}  // namespace cordon::fetcher
