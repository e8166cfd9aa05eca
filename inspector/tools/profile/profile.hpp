// An agent's profile: the one description of it behind `cordon start` and `cordon init --preset`.
#pragma once

#include "inspector/tools/profile/document.hpp"

namespace cordon::inspector::profile {

struct Profile {
    std::string name;
    json::Value tree;  // Checked, and with the defaults.

    [[nodiscard]] const json::Value& operator[](std::string_view key) const { return tree[key]; }
    [[nodiscard]] std::string text(std::string_view key) const { return std::string(tree[key].string()); }
    [[nodiscard]] Strings texts(std::string_view key) const { return texts_of(tree[key]); }
};

[[nodiscard]] Words shipped_names();
// The shipped ones and the user's.
[[nodiscard]] Strings profile_names();

// The user's own, or else the shipped one. A shipped profile also answers to the name of its program.
[[nodiscard]] Profile load_profile(const std::string& name);

// A file of config/agents/shared.
[[nodiscard]] std::string shared_text(const std::string& name);
[[nodiscard]] json::Value shared_tree(const std::string& name);

}  // namespace cordon::inspector::profile
