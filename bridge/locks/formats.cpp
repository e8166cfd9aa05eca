#include "bridge/locks/formats.hpp"

#include <fnmatch.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "common/files/tree.hpp"
#include "common/http/target.hpp"
#include "common/json/outline.hpp"

namespace cordon::packages {
namespace {

constexpr std::ptrdiff_t max_dots_in_a_line = 1000;

json::Node first_member(const json::Node& object) {
    return object.is_object() ? object.first() : json::Node();
}

// "NAME@VERSION", where the name may start with "@" too, and the version with "npm:".
void add_npm_pair(std::string_view pair, Leads& leads) {
    const std::size_t split = pair.find('@', 1);
    if (split == pair.npos) return;
    std::string_view version = pair.substr(split + 1);
    if (version.starts_with("npm:")) version.remove_prefix(4);
    if (!version.empty() && version[0] >= '0' && version[0] <= '9')
        leads.add_version(pair.substr(0, split), version.substr(0, version.find_first_of("(:")));
}

void read_npm_entry(const std::string& name, const json::Node& entry, Leads& leads) {
    const std::string from = entry["resolved"].string(), version = entry["version"].string();
    if (entry["link"].is_true() || (!from.empty() && !from.starts_with("http"))) return;
    leads.add_url(from);
    add_npm_pair(version.starts_with("npm:") ? version.substr(4) : name + '@' + version, leads);
}

// Version 1 of the format, which nests. The parser limits the depth.
void read_npm_tree(const json::Node& parent, Leads& leads) {
    for (json::Node each = first_member(parent["dependencies"]); each; each = each.next()) {
        read_npm_entry(each.key(), each, leads);
        read_npm_tree(each, leads);
    }
}

bool read_npm(std::string_view text, Leads& leads) {
    constexpr std::string_view folder = "node_modules/";
    const auto document = json::outline(text);
    if (!document) return false;
    const json::Node lock(*document);
    read_npm_tree(lock, leads);
    for (json::Node each = first_member(lock["packages"]); each; each = each.next()) {
        const std::string place = each.key();
        if (!place.contains(folder)) continue;
        const std::string installed_as = place.substr(place.rfind(folder) + folder.size());
        read_npm_entry(each["name"].is_string() ? each["name"].string() : installed_as, each, leads);
    }
    return true;
}

// Yarn 1 has `resolved "URL"`, and later ones have `resolution: "NAME@npm:VERSION"`.
bool read_yarn(std::string_view text, Leads& leads) {
    std::string_view name;
    while (!text.empty()) {
        const std::string_view line = http::take_until(text, '\n');
        std::string_view value = bare(line);
        const std::string_view key = http::take_until(value, ' ');
        if (!line.starts_with(' ')) name = key.substr(0, key.find('@', 1));
        if (key == "resolution:") add_npm_pair(bare(value), leads);
        if (key != "resolved" || !value.contains("/-/")) continue;
        leads.add_url(bare(value));
        const std::string_view file = last_name(value.substr(0, value.find(".tgz")));
        if (file.starts_with(std::string(last_name(name)) + '-'))
            leads.add_version(name, file.substr(last_name(name).size() + 1));
    }
    return true;
}

// From version 6 on, each package is a key "NAME@VERSION", two spaces in.
bool read_pnpm(std::string_view text, Leads& leads) {
    while (!text.empty()) {
        const std::string_view line = http::take_until(text, '\n');
        if (line.find_first_not_of(' ') != 2) continue;
        const std::string_view key = bare(line.substr(0, line.rfind(':')));
        add_npm_pair(key.substr(key.starts_with('/') ? 1 : 0), leads);
    }
    return true;
}

bool read_requirements(std::string_view text, Leads& leads) {
    while (!text.empty()) leads.add_name(name_in_requirement(http::take_until(text, '\n')));
    return true;
}

bool read_pipenv(std::string_view text, Leads& leads) {
    const auto document = json::outline(text);
    if (!document) return false;
    for (json::Node group = first_member(json::Node(*document)); group; group = group.next()) {
        for (json::Node each = first_member(group); each; each = each.next()) {
            if (each["version"].is_string()) leads.add_name(each.key());
        }
    }
    return true;
}

// Nothing if it is not TOML. An empty list if it has no packages.
std::optional<toml::array> packages_in(std::string_view text) {
    // toml++ recurses once for each part of a dotted key, without a limit.
    for (std::string_view rest = text; !rest.empty();) {
        if (std::ranges::count(http::take_until(rest, '\n'), '.') > max_dots_in_a_line) return std::nullopt;
    }
    try {
        toml::table lock = toml::parse(text);
        toml::array* packages = lock[lock.contains("package") ? "package" : "packages"].as_array();
        return packages != nullptr ? std::move(*packages) : toml::array();
    } catch (const toml::parse_error&) {
        return std::nullopt;
    }
}

using Field = toml::node_view<const toml::node>;

std::string_view text_in(Field field) {
    return field.value_or(std::string_view());
}

bool read_cargo(std::string_view text, Leads& leads) {
    const auto packages = packages_in(text);
    if (!packages) return false;
    for (const toml::node& node : *packages) {
        const Field each(node);
        const std::string_view source = text_in(each["source"]);
        if (source.starts_with("registry+") || source.starts_with("sparse+"))
            leads.add_version(text_in(each["name"]), text_in(each["version"]));
    }
    return true;
}

// Each of these tools has its own way to say that a package comes from no index.
bool is_from_an_index(Field package) {
    const Field source = package["source"];
    if (source && !source["registry"] && text_in(source["type"]) != "legacy") return false;
    return !package["path"] && !package["git"] && !package["directory"] && !package["vcs"];
}

bool read_python(std::string_view text, Leads& leads) {
    const auto packages = packages_in(text);
    if (!packages) return false;
    const auto add_file = [&leads](Field file) {
        leads.add_url(text_in(file["url"]));
        leads.add_url(std::string(text_in(file["url"])) + ".metadata");
    };
    for (const toml::node& node : *packages) {
        const Field each(node);
        if (!is_from_an_index(each)) continue;
        leads.add_name(text_in(each["name"]));
        add_file(each["sdist"]);
        for (std::size_t i = 0; each["wheels"][i]; ++i) add_file(each["wheels"][i]);
    }
    return true;
}

bool read_go(std::string_view text, Leads& leads) {
    read_go_modules(text, leads);
    return true;
}

constexpr std::array formats{
    LockFormat{"package-lock.json", Registry::npm, read_npm},
    LockFormat{"npm-shrinkwrap.json", Registry::npm, read_npm},
    LockFormat{"yarn.lock", Registry::npm, read_yarn},
    LockFormat{"pnpm-lock.yaml", Registry::npm, read_pnpm},
    LockFormat{"*requirements*.txt", Registry::pypi, read_requirements},
    LockFormat{"constraints*.txt", Registry::pypi, read_requirements},
    LockFormat{"Pipfile.lock", Registry::pypi, read_pipenv},
    LockFormat{"poetry.lock", Registry::pypi, read_python},
    LockFormat{"pdm.lock", Registry::pypi, read_python},
    LockFormat{"uv.lock", Registry::pypi, read_python},
    LockFormat{"pylock*.toml", Registry::pypi, read_python},
    LockFormat{"Cargo.lock", Registry::cargo, read_cargo},
    LockFormat{"go.mod", Registry::go, read_go},
    LockFormat{"go.sum", Registry::go, read_go},
    LockFormat{"go.work.sum", Registry::go, read_go},
};

}  // namespace

const LockFormat* lock_format_of(std::string_view path) {
    std::string name(last_name(path));
    // Some projects have requirements/dev.txt.
    if (last_name(parent_of(path)) == "requirements") name.insert(0, "requirements-");
    const auto* found = std::ranges::find_if(formats, [&name](const LockFormat& format) {
        return ::fnmatch(format.pattern, name.c_str(), 0) == 0;
    });
    return found != formats.end() ? found : nullptr;
}

}  // namespace cordon::packages
