// The values that a profile can ask for: the environment, and what it has read from the agent's own files.
#pragma once

#include <map>
#include <optional>

#include "inspector/tools/profile/document.hpp"

namespace cordon::inspector::profile {

// Cordon's folder under the one that an XDG variable names, such as ~/.config/cordon.
[[nodiscard]] fs::path own_folder(const std::string& xdg_variable, std::string_view usual);

class Variables {
public:
    struct Known {
        std::string value;
        Strings source;  // A file and the keys that lead to the value in it, or nothing.
    };

    [[nodiscard]] static Variables of_environment();

    void set(const std::string& name, Known known) { known_[name] = std::move(known); }
    void assume(const std::string& name, Known known);  // Unless it is set.
    [[nodiscard]] const std::map<std::string, Known>& all() const { return known_; }
    [[nodiscard]] Known operator[](const std::string& name) const;

    // NAME, NAME=VALUE, or either after "!". NAME alone does not hold if it is empty, 0 or false.
    [[nodiscard]] bool holds(std::string_view condition) const;

    // Puts in each ${NAME} and ${NAME:-DEFAULT}. Nothing if one is empty and has no default.
    [[nodiscard]] std::optional<std::string> fill(std::string_view text) const;
    // The same for every key and text. An item or a member that cannot be filled is left out.
    [[nodiscard]] json::Value fill_tree(const json::Value& tree) const;
    // Keys joined by dots. A variable is one key, whatever it holds. Empty if it cannot be filled.
    [[nodiscard]] Strings fill_path(std::string_view dotted) const;

    // The command that prints a part of this variable from where it is kept, so that no configuration and no
    // command line holds it. `part` is as for `cordon-inspector secret`.
    [[nodiscard]] Strings command_for(const std::string& name, std::string_view part = "whole") const;

private:
    std::map<std::string, Known> known_;
};

[[nodiscard]] Strings secret_command(std::string_view part, const Strings& source);

}  // namespace cordon::inspector::profile
