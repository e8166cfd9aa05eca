#include "inspector/config/http.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "common/http/headers.hpp"
#include "common/http/loopback.hpp"
#include "common/http/rule.hpp"
#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "common/text/url.hpp"
#include "inspector/config/hidden.hpp"
#include "inspector/config/packages.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_allow_rules = 1024, max_pass_headers = 64;

// Where clients look for a certificate authority: OpenSSL and Go, then those with a variable of their own.
constexpr std::array authority_variables{"SSL_CERT_FILE",  "AWS_CA_BUNDLE",       "CARGO_HTTP_CAINFO",
                                         "CURL_CA_BUNDLE", "DENO_CERT",           "GIT_SSL_CAINFO",
                                         "PIP_CERT",       "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"};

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

std::vector<std::string> read_pass_headers(const Table& table, const Endpoint& endpoint) {
    std::vector<std::string> names = table.texts("pass_headers");
    if (names.size() > max_pass_headers) table.fail("pass_headers", "has more than 64 names; remove some");
    for (std::string& name : names) {
        const std::string given = std::exchange(name, json::fold_case(name));
        if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != name.npos)
            table.fail("pass_headers",
                       "takes whole names of headers, such as \"X-Dry-Run\", without a value or *");
        if (const std::string_view why = http::why_never_passed(name); !why.empty())
            table.fail("pass_headers", fmt::format("{} {}; remove it", given, why));
        const auto is_same = [&name](const SecretHeader& fixed) {
            return json::fold_case(fixed.name) == name;
        };
        if (std::ranges::any_of(endpoint.headers, is_same))
            table.fail("pass_headers", given + " is set under `headers` too; remove one of the two");
    }
    return names;
}

HttpSink read_http_sink(const Table& sinks, const std::string& name, const Plan& plan) {
    HttpSink sink{read_callable(sinks, name,
                                {"url", "allow", "packages", "headers", "pass_headers", "ca_file", "proxy",
                                 "trusted", "sum", "timeout", "show", "hide", "show_label", "takes"},
                                plan)};
    const Table table = sinks.table(name);
    sink.sink.timeout = table.duration("timeout", plan.limits.call_timeout);
    sink.endpoint = read_endpoint(table, "url");
    if (!parse_url(sink.endpoint.url)) table.fail("url", "is not a valid URL; check its host and port");
    if (sink.endpoint.url.contains('?'))
        table.fail("url", "must be a base such as https://host/api, without a query; a rule can require one");
    if (table.has("packages")) read_packages(table, sink);
    if (!table.has("packages") || table.has("allow")) sink.allow = read_allow_rules(table);
    sink.pass_headers = read_pass_headers(table, sink.endpoint);
    return sink;
}

}  // namespace

void read_http_sinks(const Table& root, Config& config) {
    const Table sinks = root.table("http");
    std::set<std::string> variables;
    for (const std::string& name : sinks.keys()) {
        if (name.starts_with('.')) sinks.fail(name, "is a part of a URL, so it cannot start with a dot");
        const HttpSink& sink = config.plan.http.emplace_back(read_http_sink(sinks, name, config.plan));
        if (sink.endpoint.registry != Registry::none) set_up_clients(sinks.table(name), sink, config);
        const std::string variable = variable_for(name);
        if (!variables.insert(variable).second)
            sinks.fail(name, fmt::format("another sink is in {} too; choose another name", variable));
        config.agent.env.try_emplace(variable, Variable{http::loopback_url(sink)});
    }
    if (config.plan.http.empty()) return;
    for (const char* variable : authority_variables)
        config.agent.env.try_emplace(variable, Variable{authority_path});
}

}  // namespace cordon::inspector
