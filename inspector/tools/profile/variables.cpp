#include "inspector/tools/profile/variables.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <cstdlib>

#include "inspector/host/environment.hpp"
#include "inspector/process.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::profile {
namespace {

// Of the "}" that closes the "${" at the start.
std::size_t closing_brace(std::string_view text) {
    int depth = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '{') ++depth;
        if (text[i] == '}' && --depth == 0) return i;
    }
    return std::string_view::npos;
}

}  // namespace

fs::path own_folder(const std::string& xdg_variable, std::string_view usual) {
    // A relative one would lead into the project.
    const fs::path named = environment_value(xdg_variable);
    return (named.is_absolute() ? named : fs::path("/") / environment_value("HOME") / usual) / "cordon";
}

Variables Variables::of_environment() {
    Variables variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const std::string name(text.substr(0, text.find('=')));
        variables.set(name, {environment_value(name)});
    }
    return variables;
}

void Variables::assume(const std::string& name, Known known) {
    if ((*this)[name].value.empty()) set(name, std::move(known));
}

Variables::Known Variables::operator[](const std::string& name) const {
    const auto found = known_.find(name);
    return found != known_.end() ? found->second : Known{};
}

bool Variables::holds(std::string_view condition) const {
    if (condition.starts_with('!')) return !holds(condition.substr(1));
    const std::size_t equals = condition.find('=');
    const std::string value = (*this)[std::string(condition.substr(0, equals))].value;
    if (equals != std::string_view::npos)
        return ::fnmatch(std::string(condition.substr(equals + 1)).c_str(), value.c_str(), 0) == 0;
    return !value.empty() && !proc::lists("0,false", json::fold_case(value));
}

std::optional<std::string> Variables::fill(std::string_view text) const {
    const std::size_t start = text.find("${");
    const std::size_t length = start == text.npos ? start : closing_brace(text.substr(start));
    if (length == text.npos) return std::string(text);
    const std::string_view inner = text.substr(start + 2, length - 2);
    const std::size_t fallback = inner.find(":-");
    std::optional<std::string> value = (*this)[std::string(inner.substr(0, fallback))].value;
    if (value->empty()) value = fallback == inner.npos ? std::nullopt : fill(inner.substr(fallback + 2));
    const std::optional<std::string> rest = fill(text.substr(start + length + 1));
    if (!value || !rest) return std::nullopt;
    return std::string(text.substr(0, start)) + *value + *rest;
}

json::Value Variables::fill_tree(const json::Value& tree) const {
    if (tree.is_string()) {
        const std::optional<std::string> text = fill(tree.string());
        return text ? json::Value(*text) : json::Value();
    }
    if (!tree.is_array() && !tree.is_object()) return tree;
    json::Value filled = tree.is_array() ? json::Value(json::Array{}) : json::Value(json::Object{});
    for (const json::Value& item : tree.array()) {
        if (json::Value value = fill_tree(item); !value.is_null())
            filled.if_array()->push_back(std::move(value));
    }
    for (const auto& [key, item] : tree.object()) {
        const std::optional<std::string> name = fill(key);
        if (json::Value value = fill_tree(item); name && !value.is_null())
            filled.set(*name, std::move(value));
    }
    return filled;
}

Strings Variables::fill_path(std::string_view dotted) const {
    Strings path;
    for (const std::string_view part : proc::split(dotted, ".")) {
        const std::optional<std::string> key = fill(part);
        if (!key) return {};
        path.push_back(*key);
    }
    return path;
}

Strings Variables::command_for(const std::string& name, std::string_view part) const {
    const Strings source = (*this)[name].source;
    return secret_command(part, source.empty() ? Strings{name} : source);
}

Strings secret_command(std::string_view part, const Strings& source) {
    Strings command{sibling("cordon-inspector"), "secret", std::string(part)};
    command.insert(command.end(), source.begin(), source.end());
    return command;
}

}  // namespace cordon::inspector::profile
