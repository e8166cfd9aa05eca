// A configuration or a file of settings as a tree, while it is put together from several sources.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector::profile {

using Strings = std::vector<std::string>;

[[nodiscard]] json::Value tree_of(const Table& table);
// As TOML if the name says so, and otherwise as JSON.
[[nodiscard]] json::Value read_tree(const fs::path& file);
// Each table starts with an empty line.
[[nodiscard]] std::string to_toml(const json::Value& tree);

[[nodiscard]] json::Array list_of(const Strings& texts);
[[nodiscard]] Strings texts_of(const json::Value& list);

// Null if it is not there.
[[nodiscard]] const json::Value& member(const json::Value& tree, const Strings& path);
// Makes the tables on the way. The result is null if it is new.
json::Value& place(json::Value& tree, const Strings& path);

// Tables are merged. Any other value replaces the one below it.
void merge(json::Value& below, const json::Value& above);
// Adds the items that the list lacks.
void extend(json::Value& list, const json::Value& more);

}  // namespace cordon::inspector::profile
