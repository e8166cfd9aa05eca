#include "common/packages/leads.hpp"

#include <algorithm>
#include <utility>

#include "common/files/tree.hpp"
#include "common/http/target.hpp"
#include "common/text/url.hpp"

namespace cordon::packages {
namespace {

constexpr std::size_t max_word = 256;
constexpr std::string_view in_python_names =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";

bool is_word(std::string_view text) {
    const auto fits = [](char c) {
        return in_python_names.contains(c) || std::string_view("~@/+!").contains(c);
    };
    return !text.empty() && text.size() <= max_word && std::ranges::all_of(text, fits);
}

// PEP 503: lower case, and one "-" for each run of separators.
std::string python_name(std::string_view name) {
    std::string normal;
    for (const char c : ascii_lower(name)) {
        const bool separates = c == '-' || c == '_' || c == '.';
        if (!separates || !normal.ends_with('-')) normal += separates ? '-' : c;
    }
    return normal;
}

std::string cargo_index_path(std::string_view given) {
    const std::string name = ascii_lower(given);
    if (name.size() < 3) return '/' + std::to_string(name.size()) + '/' + name;
    if (name.size() == 3) return "/3/" + name.substr(0, 1) + '/' + name;
    return '/' + name.substr(0, 2) + '/' + name.substr(2, 2) + '/' + name;
}

// Go's proxies write "!t" for "T".
std::string go_escaped(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        const bool upper = c >= 'A' && c <= 'Z';
        if (upper) escaped += '!';
        escaped += upper ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return escaped;
}

}  // namespace

std::optional<std::string> spelled(std::string_view url) {
    const auto parsed = parse_url(http::take_until(url, '#'));
    if (!parsed) return std::nullopt;
    const auto target = http::normalize(parsed->target);
    if (!target) return std::nullopt;
    return parsed->origin() + target->text();
}

void Leads::add_name(std::string_view name) {
    if (!is_word(name)) return;
    switch (registry_) {
        case Registry::none: return;
        case Registry::pypi: return add_path('/' + python_name(name) + '/');
        case Registry::cargo: return add_path(cargo_index_path(name));
        case Registry::npm: {
            std::string path = '/' + std::string(name);
            add_path(path);
            if (name.contains('/')) add_path(path.replace(path.rfind('/'), 1, "%2F"));
            return;
        }
        case Registry::go:
            // The go command finds a package's module by trying each leading part of its path.
            for (; !name.empty(); name = parent_of(name)) {
                add_path('/' + go_escaped(name) + "/@v/list");
                add_path('/' + go_escaped(name) + "/@latest");
                if (name.rfind('/') == 0) return;
            }
    }
}

void Leads::add_version(std::string_view name, std::string_view version) {
    add_name(name);
    if (!is_word(name) || !is_word(version)) return;
    const std::string folder = '/' + std::string(name) + '/', number(version);
    if (registry_ == Registry::npm) {
        // Artifactory repeats the scope in a file's name.
        for (const std::string_view file : {last_name(name), name})
            add_path((folder + "-/").append(file).append("-").append(number).append(".tgz"));
    } else if (registry_ == Registry::cargo) {
        add_path(folder + number + "/download");
    } else if (registry_ == Registry::go) {
        for (const char* ending : {".info", ".mod", ".zip"})
            add_path(go_escaped(folder) + "@v/" + go_escaped(version) + ending);
    }
}

void Leads::add_path(std::string_view path) {
    if (const auto target = http::normalize(path)) add(target->text());
}

void Leads::add_url(std::string_view url) {
    if (auto normal = spelled(url)) add(std::move(*normal));
}

void Leads::add(std::string lead) {
    const std::size_t size = lead.size() + 1;
    if (size_ + size <= max_leads && leads_.insert(std::move(lead)).second) size_ += size;
}

std::string Leads::lines(std::string_view prefix) const {
    std::string text;
    for (const std::string& lead : leads_) text.append(prefix).append(lead).append("\n");
    return text;
}

std::string_view name_in_requirement(std::string_view requirement) {
    requirement = bare(requirement);
    const std::string_view name = requirement.substr(0, requirement.find_first_not_of(in_python_names));
    const std::string_view rest = bare(requirement.substr(name.size()));
    // Anything else is an option, a path or a URL.
    const bool is_name = !name.starts_with('-') && !name.starts_with('.') &&
                         (rest.empty() || std::string_view("[(<>=!~;#\\").contains(rest[0]));
    return is_name ? name : "";
}

// In both files a module is a word that is followed by a version, whatever else is on the line.
void read_go_modules(std::string_view text, Leads& leads) {
    while (!text.empty()) {
        std::string_view line = http::take_until(text, '\n'), before;
        line = line.substr(0, line.find("//"));
        while (!line.empty()) {
            const std::size_t end = std::min(line.find_first_of(" \t"), line.size());
            const std::string_view word = bare(line.substr(0, end));
            line.remove_prefix(std::min(end + 1, line.size()));
            if (word.empty()) continue;
            const bool is_version = word.size() > 1 && word[0] == 'v' && word[1] >= '0' && word[1] <= '9';
            if (is_version && before.contains('.')) leads.add_version(before, word.substr(0, word.find('/')));
            before = word;
        }
    }
}

std::string_view bare(std::string_view text) {
    constexpr std::string_view wrapping = " \t\r\"'";
    text.remove_prefix(std::min(text.find_first_not_of(wrapping), text.size()));
    return text.substr(0, text.find_last_not_of(wrapping) + 1);
}

}  // namespace cordon::packages
