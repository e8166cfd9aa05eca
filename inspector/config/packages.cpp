#include "inspector/config/packages.hpp"

#include <array>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace cordon::inspector {
namespace {

constexpr Millis download_time{600'000};

using Settings = std::vector<std::pair<const char*, std::string>>;

// Each client is told to wait for a person, and to leave out the requests that it makes for its own sake.
Settings client_settings(Registry registry, Millis patience) {
    const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(patience).count());
    switch (registry) {
        case Registry::npm:
            return {{"npm_config_audit", "false"},
                    {"npm_config_update_notifier", "false"},
                    {"npm_config_fetch_timeout", seconds + "000"}};
        case Registry::pypi:
            return {{"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
                    {"PIP_TIMEOUT", seconds},
                    {"UV_HTTP_TIMEOUT", seconds}};
        case Registry::cargo: return {{"CARGO_HTTP_TIMEOUT", seconds}};
        // The checksum database is asked for numbers of the client's choosing.
        case Registry::go: return {{"GOSUMDB", "off"}};
        case Registry::none: break;
    }
    return {};
}

Settings address_settings(Registry registry, const std::string& url) {
    switch (registry) {
        case Registry::npm: return {{"npm_config_registry", url + '/'}, {"YARN_NPM_REGISTRY_SERVER", url}};
        case Registry::pypi: return {{"PIP_INDEX_URL", url + '/'}, {"UV_DEFAULT_INDEX", url + '/'}};
        case Registry::go: return {{"GOPROXY", url}};
        case Registry::cargo: return {{cargo_mirror::variable, "sparse+" + url + '/'}};
        case Registry::none: break;
    }
    return {};
}

std::string base_of(const HttpSink& sink) {
    return sink.endpoint.url.substr(0, sink.endpoint.url.find_last_not_of('/') + 1);
}

}  // namespace

std::string_view public_url(Registry registry) {
    constexpr std::array<std::string_view, registry_words.size()> urls{
        "", "https://registry.npmjs.org", "https://pypi.org/simple", "https://index.crates.io",
        "https://proxy.golang.org"};
    return urls.at(std::to_underlying(registry));
}

void read_packages(const Table& table, HttpSink& sink) {
    // A "-files" sink is where a registry keeps its files. No client is pointed at it.
    const Words kinds{"npm", "pypi", "cargo", "go", "npm-files", "pypi-files", "cargo-files", "go-files"};
    const std::size_t kind = table.choice("packages", kinds) % (registry_words.size() - 1);
    sink.endpoint.registry = static_cast<Registry>(kind + 1);
    if (table.has("above_ceiling"))
        table.fail("above_ceiling",
                   "`packages` already asks a person about each new package; remove this key");
    sink.sink.asked_ceiling = ~LabelSet{0};
    sink.sink.timeout = table.duration("timeout", download_time);
    sink.allow = {"GET /**", "HEAD /**"};
    if (sink.endpoint.registry == Registry::npm) sink.allow.emplace_back("GET /@*%2F*");
}

void set_up_clients(const Table& table, const HttpSink& sink, Config& config) {
    if (table.text("packages").ends_with("-files")) return;
    const Registry registry = sink.endpoint.registry;
    const auto set = [&config](const Settings& settings) {
        for (const auto& [name, value] : settings) config.agent.env.try_emplace(name, Variable{value});
    };
    const Millis asking = config.plan.approvals ? config.plan.approvals->timeout : Millis(0);
    set(client_settings(registry, asking + sink.sink.timeout.value_or(download_time)));

    // A variable would overrule the project's own settings, so the public registry gets none.
    for (const HttpSink& so_far : config.plan.http) {
        if (base_of(so_far) == public_url(registry)) return;
    }
    set(address_settings(registry, base_of(sink)));
}

}  // namespace cordon::inspector
