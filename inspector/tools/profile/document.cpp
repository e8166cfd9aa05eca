#include "inspector/tools/profile/document.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/json_file.hpp"

namespace cordon::inspector::profile {
namespace {

constexpr std::size_t line_width = 100;
constexpr int deepest_header = 2;

// A literal string is easier to read and to edit, where it can hold the text.
std::string quoted_text(std::string_view text) {
    const bool plain =
        std::ranges::none_of(text, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\n'; });
    if (plain && text.contains('\n') && !text.contains("''") && !text.ends_with('\''))
        return fmt::format("'''\n{}'''", text);
    if (plain && text.contains('"') && !text.contains('\'') && !text.contains('\n'))
        return fmt::format("'{}'", text);
    return toml_string(text);
}

std::string inline_text(const json::Value& value) {
    if (value.is_string()) return quoted_text(value.string());
    if (!value.is_array() && !value.is_object()) return json::dump(value);
    Strings items;
    for (const json::Value& item : value.array()) items.push_back(inline_text(item));
    for (const auto& [key, item] : value.object()) {
        if (!item.is_null()) items.push_back(toml_key(key) + " = " + inline_text(item));
    }
    const std::string line = fmt::format("{}", fmt::join(items, ", "));
    if (value.is_object()) return "{ " + line + " }";
    return line.size() > line_width ? fmt::format("[\n  {},\n]", fmt::join(items, ",\n  "))
                                    : '[' + line + ']';
}

void write_table(std::string& out, const json::Value& table, const std::string& name, int depth) {
    std::string lines;
    std::string subtables;
    for (const auto& [key, value] : table.object()) {
        if (value.is_object() && depth < deepest_header) {
            write_table(subtables, value, (name.empty() ? "" : name + '.') + toml_key(key), depth + 1);
        } else if (!value.is_null()) {
            lines += toml_key(key) + " = " + inline_text(value) + '\n';
        }
    }
    if (!name.empty() && (!lines.empty() || subtables.empty())) out += "\n[" + name + "]\n";
    out += lines + subtables;
}

}  // namespace

json::Value tree_of(const Table& table) {
    auto tree = json::parse(table.json_text());
    if (!tree) table.fail("", "is nested too deeply, or holds a number that is not finite; simplify it");
    return std::move(*tree);
}

json::Value read_tree(const fs::path& file) {
    return file.extension() == ".toml" ? tree_of(Table::load(file)) : read_json_file(file);
}

std::string to_toml(const json::Value& tree) {
    std::string out;
    write_table(out, tree, "", 0);
    return out;
}

json::Array list_of(const Strings& texts) {
    return {texts.begin(), texts.end()};
}

Strings texts_of(const json::Value& list) {
    Strings texts;
    for (const json::Value& item : list.array()) texts.emplace_back(item.string());
    return texts;
}

const json::Value& member(const json::Value& tree, const Strings& path) {
    const json::Value* found = &tree;
    for (const std::string& key : path) found = &(*found)[key];
    return *found;
}

json::Value& place(json::Value& tree, const Strings& path) {
    json::Value* found = &tree;
    for (const std::string& key : path) {
        if (found->find(key) == nullptr) found->set(key, nullptr);
        found = found->find(key);
    }
    return *found;
}

void merge(json::Value& below, const json::Value& above) {
    if (above.is_null()) return;
    if (!below.is_object() || !above.is_object()) {
        below = above;
        return;
    }
    for (const auto& [key, value] : above.object()) merge(place(below, {key}), value);
}

void extend(json::Value& list, const json::Value& more) {
    if (!list.is_array()) list = json::Array{};
    for (const json::Value& item : more.array()) {
        if (std::ranges::count(list.array(), item.string(), &json::Value::string) == 0)
            list.if_array()->push_back(item);
    }
}

}  // namespace cordon::inspector::profile
