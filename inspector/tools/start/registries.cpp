#include "inspector/tools/start/registries.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "common/sys/fd.hpp"
#include "common/text/url.hpp"
#include "inspector/baseline/baseline.hpp"
#include "inspector/config/packages.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

using profile::place;
using profile::Variables;

std::string_view unquoted(std::string_view text) {
    constexpr std::string_view wrapping = " \t\"'";
    text.remove_prefix(std::min(text.find_first_not_of(wrapping), text.size()));
    return text.substr(0, text.find_last_not_of(wrapping) + 1);
}

json::Value login_header(const char* scheme, const Strings& command) {
    return json::Object{{"prefix", scheme}, {"command", profile::list_of(command)}};
}

class Registries {
public:
    Registries(json::Value& config, const Variables& variables, Views& views)
        : config_(config), variables_(variables), views_(views) {}

    void add_npm();
    void add_pypi();
    void add_cargo();
    void add_go();

private:
    [[nodiscard]] fs::path find(const std::string& program) const;
    [[nodiscard]] bool wants(Registry registry, const Strings& clients) const;
    [[nodiscard]] fs::path path_in(const std::string& variable, const fs::path& usual) const;
    [[nodiscard]] Variables settings(const std::vector<fs::path>& files) const;
    [[nodiscard]] json::Value sink(Registry registry, const Variables& from, const std::string& key) const;
    [[nodiscard]] json::Value npm_sink(const Variables& from, const std::string& key) const;
    bool add(const std::string& name, json::Value table);
    void add_with_files(Registry registry, json::Value table, const std::string& public_files);
    void set_variable(const std::string& name, const std::string& value);

    json::Value& config_;
    const Variables& variables_;
    Views& views_;
};

fs::path Registries::find(const std::string& program) const {
    return find_program(program, variables_["PATH"].value);
}

bool Registries::wants(Registry registry, const Strings& clients) const {
    const auto is_the_users = [registry](const json::Member& each) {
        return each.key == word_for(registry) || each.value["packages"].string() == word_for(registry);
    };
    return std::ranges::none_of(config_["http"].object(), is_the_users) &&
           std::ranges::any_of(clients, [this](const std::string& name) { return !find(name).empty(); });
}

fs::path Registries::path_in(const std::string& variable, const fs::path& usual) const {
    const fs::path named = variables_[variable].value;
    return named.is_absolute() ? named : usual;
}

// A later file overrules an earlier one. The project's own files are a stranger's, and choose no sink.
Variables Registries::settings(const std::vector<fs::path>& files) const {
    Variables all;
    for (const fs::path& file : files) {
        std::error_code absent;
        if (is_within(fs::weakly_canonical(file, absent), views_.project())) continue;
        const Variables own = read_flat_settings(file);
        for (const auto& [key, known] : own.all()) all.set(key, known);
    }
    return all;
}

// For the URL under `key`, or for the public registry if there is none.
json::Value Registries::sink(Registry registry, const Variables& from, const std::string& key) const {
    std::string url = from[key].value.empty() ? std::string(public_url(registry)) : from[key].value;
    if (registry == Registry::go) url = url.substr(0, url.find_first_of(",|"));
    url.erase(url.find_last_not_of('/') + 1);
    json::Value table = json::Object{{"packages", word_for(registry)}, {"ceiling", "public"}};
    const std::size_t host = url.contains("://") ? url.find("://") + 3 : url.size();
    if (const std::size_t at = url.rfind('@', url.find('/', host)); at != url.npos && at > host) {
        url.erase(host, at + 1 - host);
        place(table, {"headers", "Authorization"}) = login_header("Basic ", from.command_for(key, "basic"));
    }
    table.set("url", url);
    return table;
}

// npm keeps a login under the registry's URL, or under a leading part of it.
json::Value Registries::npm_sink(const Variables& from, const std::string& key) const {
    json::Value table = sink(Registry::npm, from, key);
    const std::string url(table["url"].string());
    for (std::string part = url.substr(url.find(':') + 1); part.size() > 2 && part.contains('/');
         part.erase(part.rfind('/'))) {
        for (const std::string& lead : {part + "/:", part + ':'}) {
            for (const auto& [name, scheme] : {std::pair{"_authToken", "Bearer "}, {"_auth", "Basic "}}) {
                if (from[lead + name].value.empty() || table["headers"].is_object()) continue;
                place(table, {"headers", "Authorization"}) =
                    login_header(scheme, from.command_for(lead + name));
            }
            if (!from[lead + "_password"].value.empty() && table["headers"].is_null())
                views_.leave_out("npm's _password (set _authToken or _auth)");
        }
    }
    if (from["cafile"].value.starts_with('/')) table.set("ca_file", from["cafile"].value);
    return table;
}

bool Registries::add(const std::string& name, json::Value table) {
    const std::string url(table["url"].string());
    if (!parse_url(url) || url.contains('?')) {
        views_.leave_out("the registry for " + name + ", which is no plain HTTP URL");
        return false;
    }
    if (config_["http"][name].is_null()) place(config_, {"http", name}) = std::move(table);
    return true;
}

// A mirror keeps its files beside its index. Only what the index names is fetched from there unasked.
void Registries::add_with_files(Registry registry, json::Value table, const std::string& public_files) {
    const std::string name(word_for(registry)), url(table["url"].string());
    if (!add(name, table)) return;
    const bool is_public = url == public_url(registry);
    const bool has_files_beside = registry == Registry::pypi || registry == Registry::cargo;
    if (!is_public && (!has_files_beside || parse_url(url).value().target == "/")) return;
    if (is_public) table.take("headers");
    table.set("url", is_public ? public_files : url.substr(0, url.rfind('/')));
    table.set("packages", name + "-files");
    add(name + "-files", std::move(table));
}

void Registries::set_variable(const std::string& name, const std::string& value) {
    if (!value.empty() && config_["agent"]["env"][name].is_null())
        place(config_, {"agent", "env", name}) = value;
}

void Registries::add_npm() {
    if (!wants(Registry::npm, {"npm", "pnpm", "yarn", "bun"})) return;
    const auto named = [this](const std::string& key, const fs::path& usual) {
        return path_in("npm_config_" + json::fold_case(key), path_in("NPM_CONFIG_" + key, usual));
    };
    std::error_code absent;
    const fs::path prefix = fs::canonical(find("node"), absent).parent_path().parent_path();
    const fs::path global = fs::exists(prefix / "etc/npmrc", absent) ? prefix / "etc/npmrc" : "/etc/npmrc";
    Variables from = settings({named("GLOBALCONFIG", global), named("USERCONFIG", views_.home() / ".npmrc")});
    for (const char* name : {"NPM_CONFIG_REGISTRY", "npm_config_registry"}) {
        if (!variables_[name].value.empty()) from.set("registry", {variables_[name].value, {name}});
    }
    // Yarn 1 has a name of its own for the public registry.
    add_with_files(Registry::npm, npm_sink(from, "registry"), "https://registry.yarnpkg.com");
    for (const auto& [key, known] : from.all()) {
        if (!key.starts_with('@') || !key.ends_with(":registry")) continue;
        const json::Value table = npm_sink(from, key);
        const auto is_same = [&table](const json::Member& each) {
            return each.value["url"].string() == table["url"].string();
        };
        if (std::ranges::any_of(config_["http"].object(), is_same) ||
            add("npm-" + key.substr(1, key.find(':') - 1), table)) {
            // A shell drops a variable with such a name, so this takes a file.
            json::Value& file = place(config_, {"agent", "files", ".npmrc"});
            file = fmt::format("{}{}={}/\n", file.string(), key, table["url"].string());
        }
    }
}

void Registries::add_pypi() {
    if (!wants(Registry::pypi, {"pip", "pip3", "uv", "poetry", "python3"})) return;
    const fs::path own = path_in("XDG_CONFIG_HOME", views_.home() / ".config") / "pip/pip.conf";
    const fs::path named = path_in("PIP_CONFIG_FILE", own);
    Variables from = named == "/dev/null" ? Variables()
                                          : settings({"/etc/xdg/pip/pip.conf", "/etc/pip.conf",
                                                      views_.home() / ".pip/pip.conf", own, named});
    from.assume("index-url", from["index_url"]);
    for (const char* name : {"UV_INDEX_URL", "UV_DEFAULT_INDEX", "PIP_INDEX_URL"}) {
        if (!variables_[name].value.empty()) from.set("index-url", {variables_[name].value, {name}});
    }
    add_with_files(Registry::pypi, sink(Registry::pypi, from, "index-url"),
                   "https://files.pythonhosted.org/packages");
    if (from.all().contains("extra-index-url") || variables_.holds("PIP_EXTRA_INDEX_URL"))
        views_.leave_out("pip's extra-index-url");
}

void Registries::add_cargo() {
    if (!wants(Registry::cargo, {"cargo"})) return;
    const fs::path home = path_in("CARGO_HOME", views_.home() / ".cargo");
    const auto tree_in = [this](const fs::path& file) {
        return fs::exists(file) && !is_within(file, views_.project()) ? profile::read_tree(file)
                                                                      : json::Value();
    };
    const json::Value own = tree_in(home / "config.toml");
    const std::string mirror(own["source"]["crates-io"]["replace-with"].string());
    std::string_view index = own["source"][mirror]["registry"].string();
    if (index.empty()) index = own["registries"][mirror]["index"].string();
    if (!mirror.empty() && !index.starts_with("sparse+"))
        return views_.leave_out("cargo's source " + mirror + ", which is no sparse index");

    Variables from;
    if (!mirror.empty()) from.set("index", {std::string(index.substr(index.find('+') + 1))});
    json::Value table = sink(Registry::cargo, from, "index");
    table.take("headers");  // Cargo sends no login that is in a URL.
    const fs::path logins = home / "credentials.toml";
    if (!mirror.empty() && tree_in(logins)["registries"][mirror]["token"].is_string()) {
        place(table, {"headers", "Authorization"}) = login_header(
            "", profile::secret_command("whole", {logins.string(), "registries", mirror, "token"}));
    }
    add_with_files(Registry::cargo, std::move(table), "https://static.crates.io/crates");
}

void Registries::add_go() {
    if (!wants(Registry::go, {"go"})) return;
    Variables from =
        settings({path_in("GOENV", path_in("XDG_CONFIG_HOME", views_.home() / ".config") / "go/env")});
    for (const char* name : {"GOPROXY", "GOPRIVATE", "GONOPROXY"}) {
        if (!variables_[name].value.empty()) from.set(name, {variables_[name].value, {name}});
    }
    add_with_files(Registry::go, sink(Registry::go, from, "GOPROXY"),
                   "https://storage.googleapis.com/proxy-golang-org-prod");
    // These keep the names of private modules from the proxy.
    for (const char* name : {"GOPRIVATE", "GONOPROXY"}) set_variable(name, from[name].value);
}

}  // namespace

Variables read_flat_settings(const fs::path& file) {
    const std::string text = read_file(AT_FDCWD, file, Table::max_file).value_or("");
    const Variables environment = Variables::of_environment();
    Variables found;
    for (const std::string_view written : proc::split(without_bom(text), "\r\n")) {
        const std::string_view line = unquoted(written);
        const std::size_t split = std::min(line.find('='), line.find(": "));
        if (split == line.npos || line.starts_with('#') || line.starts_with(';')) continue;
        const std::string key(unquoted(line.substr(0, split)));
        const std::string value = environment.fill(unquoted(line.substr(split + 1))).value_or("");
        found.set(key, {value, {file.string(), flat_source, key}});
    }
    return found;
}

void add_registries(json::Value& config, const Variables& variables, Views& views) {
    const std::optional<Baseline> baseline = load_baseline();
    if (baseline && std::ranges::count(baseline->allow, "http.*.packages") == 0) {
        views.leave_out("package registries, which the baseline does not allow");
    } else {
        Registries registries(config, variables, views);
        registries.add_npm();
        registries.add_pypi();
        registries.add_cargo();
        registries.add_go();
    }
    if (!config["http"].is_object()) return;
    json::Object& sinks = *config.find("http")->if_object();
    std::erase_if(sinks,
                  [](const json::Member& each) { return each.value.is_bool() && !each.value.is_true(); });
}

}  // namespace cordon::inspector::start
