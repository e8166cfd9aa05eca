#include "inspector/config/http.hpp"

#include <set>

#include "common/http/loopback.hpp"
#include "common/http/rule.hpp"
#include "common/text/failure.hpp"
#include "common/text/url.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_allow_rules = 1024;

// "npm-mirror" gives CORDON_HTTP_NPM_MIRROR.
std::string variable_for(std::string name) {
    for (char& c : name) {
        if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
        if (c == '-' || c == '.') c = '_';
    }
    return "CORDON_HTTP_" + name;
}

std::vector<std::string> read_allow_rules(const Table& table) {
    table.require("allow", R"(["GET /items/*"])");
    std::vector<std::string> rules = table.texts("allow");
    if (rules.size() > max_allow_rules) table.fail("allow", "has more than 1024 rules; use * to join some");
    for (const std::string& text : rules) {
        if (const auto rule = http::AllowRule::parse(text); !rule)
            table.fail("allow", fmt::format("\"{}\" {}", text, rule.error()));
    }
    return rules;
}

HttpSink read_http_sink(const Table& sinks, const std::string& name, const Plan& plan) {
    HttpSink sink{read_callable(
        sinks, name, {"url", "allow", "headers", "ca_file", "proxy", "trusted", "sum", "timeout"}, plan)};
    const Table table = sinks.table(name);
    sink.sink.timeout = table.duration("timeout", plan.limits.call_timeout);
    sink.endpoint = read_endpoint(table, "url");
    if (!parse_url(sink.endpoint.url)) table.fail("url", "is not a valid URL; check its host and port");
    if (sink.endpoint.url.contains('?'))
        table.fail("url", "must be a base such as https://host/api, without a query; a rule can require one");
    sink.allow = read_allow_rules(table);
    return sink;
}

}  // namespace

void read_http_sinks(const Table& root, Config& config) {
    const Table sinks = root.table("http");
    std::set<std::string> variables;
    for (const std::string& name : sinks.keys()) {
        if (root.table("tools").has(name) || root.table("models").has(name))
            sinks.fail(name, "a tool or a model has this alias too; choose another");
        if (name.starts_with('.')) sinks.fail(name, "is a part of a URL, so it cannot start with a dot");
        const HttpSink& sink = config.plan.http.emplace_back(read_http_sink(sinks, name, config.plan));
        const std::string variable = variable_for(name);
        if (!variables.insert(variable).second)
            sinks.fail(name, fmt::format("another sink is in {} too; choose another name", variable));
        config.agent.env.try_emplace(variable, Variable{http::loopback_url(sink)});
    }
}

}  // namespace cordon::inspector
