#include "inspector/verify/proc.hpp"

#include <algorithm>
#include <charconv>

namespace cordon::inspector::proc {
namespace {

// mountinfo writes blanks and backslashes as \ooo.
std::string unescape(std::string_view text) {
    std::string plain;
    while (!text.empty()) {
        const auto code = text.size() >= 4 && text[0] == '\\' ? number(text.substr(1, 3), 8) : std::nullopt;
        plain += code ? static_cast<char>(*code) : text[0];
        text.remove_prefix(code ? 4 : 1);
    }
    return plain;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    for (std::size_t at = 0; at < text.size();) {
        const std::size_t end = std::min(
            separators.size() == 1 ? text.find(separators[0], at) : text.find_first_of(separators, at),
            text.size());
        if (end > at) pieces.push_back(text.substr(at, end - at));
        at = end + 1;
    }
    return pieces;
}

bool lists(std::string_view list, std::string_view word) {
    return std::ranges::count(split(list, ", \n"), word) != 0;
}

std::vector<std::string_view> field(std::string_view text, std::string_view name) {
    for (const std::string_view line : split(text, "\n")) {
        if (line.starts_with(name)) return split(line.substr(name.size()), " \t");
    }
    return {};
}

std::string_view value(std::string_view text, std::string_view name) {
    const auto words = field(text, name);
    return words.empty() ? std::string_view{} : words.front();
}

std::optional<std::uint64_t> number(std::string_view text, int base) {
    if (text.ends_with('\n')) text.remove_suffix(1);
    std::uint64_t result = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), result, base);
    if (error != std::errc{} || end != text.end()) return std::nullopt;
    return result;
}

std::vector<Mount> mounts(std::string_view mountinfo) {
    std::vector<Mount> all;
    for (const std::string_view line : split(mountinfo, "\n")) {
        const auto words = split(line, " ");
        Mount& mount = all.emplace_back();
        if (words.size() < 9) continue;
        const auto dash = std::find(words.begin() + 6, words.end(), "-");
        if (words.end() - dash < 3) continue;
        mount = {unescape(words[3]),        unescape(words[4]),     std::string(dash[1]),
                 std::string(words.back()), !lists(words[5], "ro"), std::string(words[2])};
    }
    return all;
}

std::vector<std::string> interfaces(std::string_view net_dev) {
    std::vector<std::string> names;
    for (const std::string_view line : split(net_dev, "\n")) {
        const auto words = split(line.substr(0, line.find(':')), " ");
        if (line.contains(':') && !words.empty()) names.emplace_back(words.front());
    }
    return names;
}

std::optional<Group> group_of(std::string_view membership, const std::vector<Mount>& mounts,
                              std::string_view controller) {
    std::optional<std::string_view> path;
    bool unified = true;
    for (const std::string_view line : split(membership, "\n")) {
        const std::size_t first = line.find(':');
        const std::size_t second = line.find(':', first + 1);
        if (second == std::string_view::npos) continue;
        const std::string_view controllers = line.substr(first + 1, second - first - 1);
        // A controller that a v1 hierarchy holds is absent from the v2 one beside it.
        if (lists(controllers, controller) || (controllers.empty() && unified)) {
            path = line.substr(second + 1);
            unified = controllers.empty();
        }
    }
    if (!path || path->contains("/..")) return std::nullopt;
    for (const Mount& mount : mounts) {
        const bool serves =
            unified ? mount.type == "cgroup2" : mount.type == "cgroup" && lists(mount.options, controller);
        const std::string_view root = mount.root == "/" ? std::string_view{} : mount.root;
        if (!serves || !(std::string(*path) + '/').starts_with(std::string(root) + '/')) continue;
        const std::string_view below = *path == "/" ? "" : path->substr(root.size());
        return Group{mount.path + std::string(below), mount.path, unified};
    }
    return std::nullopt;
}

}  // namespace cordon::inspector::proc
