#include "common/files/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "common/files/tree.hpp"

namespace cordon {
namespace {

constexpr std::string_view any_folders = "**";

bool name_matches(const std::string& pattern, std::string_view name) {
    return ::fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
}

// As in git, "logs" or "index" does not mean git's own files. Only a pattern that spells out .git does.
bool passes_over(const std::vector<std::string>& parts, std::string_view path) {
    return (path.starts_with(".git/") || path.contains("/.git/")) && std::ranges::count(parts, ".git") == 0;
}

// On a mismatch only the latest "**" takes one more name, so no pattern makes this slow.
bool path_matches(const std::vector<std::string>& parts, const std::vector<std::string_view>& names) {
    std::size_t part = 0;
    std::size_t name = 0;
    std::optional<std::size_t> retry_part;
    std::size_t retry_name = 0;
    while (name < names.size()) {
        if (part < parts.size() && parts[part] == any_folders) {
            retry_part = ++part;
            retry_name = name;
        } else if (part < parts.size() && name_matches(parts[part], names[name])) {
            ++part;
            ++name;
        } else if (retry_part) {
            part = *retry_part;
            name = ++retry_name;
        } else {
            return false;
        }
    }
    while (part < parts.size() && parts[part] == any_folders) ++part;
    return part == parts.size();
}

}  // namespace

Patterns::Patterns(std::span<const std::string> lines) {
    for (const std::string& line : lines) add(line);
}

Patterns Patterns::parse(std::string_view text) {
    Patterns list;
    for (const std::string_view line : split_at(without_bom(text), '\n')) list.add(line);
    return list;
}

void Patterns::add(std::string_view line) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
    if (line.starts_with('#')) return;

    Pattern pattern;
    pattern.negated = line.starts_with('!');
    if (pattern.negated) line.remove_prefix(1);
    pattern.folders_only = line.ends_with('/');
    if (pattern.folders_only) line.remove_suffix(1);
    pattern.anchored = line.contains('/');
    if (line.starts_with('/')) line.remove_prefix(1);
    if (line.empty()) return;

    for (const std::string_view part : split_at(line, '/')) pattern.parts.emplace_back(part);
    // "a/**" takes what is inside a, and not a itself.
    if (pattern.anchored && pattern.parts.back() == any_folders) pattern.parts.emplace_back("*");
    patterns_.push_back(std::move(pattern));
}

std::optional<bool> Patterns::verdict(std::string_view path, bool is_folder) const {
    for (auto pattern = patterns_.rbegin(); pattern != patterns_.rend(); ++pattern) {
        if (pattern->folders_only && !is_folder) continue;
        const bool matches = pattern->anchored ? path_matches(pattern->parts, split_at(path, '/'))
                                               : name_matches(pattern->parts[0], last_name(path));
        if (matches && !passes_over(pattern->parts, path)) return !pattern->negated;
    }
    return std::nullopt;
}

bool Patterns::covers(std::string_view path, bool is_folder) const {
    for (; !path.empty(); path = parent_of(path)) {
        if (verdict(path, is_folder).value_or(false)) return true;
        is_folder = true;
    }
    return false;
}

bool Patterns::reaches_into(std::string_view folder) const {
    const std::vector<std::string_view> names = split_at(folder, '/');
    const std::string inside = std::string(folder) + "/";
    return std::ranges::any_of(patterns_, [&names, &inside](const Pattern& pattern) {
        if (passes_over(pattern.parts, inside)) return false;
        if (!pattern.anchored) return true;
        for (std::size_t i = 0; i < pattern.parts.size(); ++i) {
            if (i == names.size() || pattern.parts[i] == any_folders) return true;
            if (!name_matches(pattern.parts[i], names[i])) return false;
        }
        return false;
    });
}

}  // namespace cordon
