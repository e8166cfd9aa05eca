// Whatever passes a rule must be sent in a spelling that no server can read as a path outside that rule.
#include <algorithm>

#include "gatewayd/http/range.hpp"
#include "gatewayd/http/request.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

// As the worst of servers reads a path: decoded twice, split at either slash, with parameters dropped.
bool can_climb(const std::string& path) {
    const std::string once = http::decode_field(path).value_or(path);
    std::string twice = http::decode_field(once).value_or(once);
    std::ranges::replace(twice, '\\', '/');
    for (std::string_view rest = twice; !rest.empty();) {
        std::string_view segment = http::take_until(rest, '/');
        if (http::take_until(segment, ';') == "..") return true;
    }
    return twice.contains("//");
}

void check_http_rules(std::string_view input) {
    Choices choices{input};
    http::Terms terms{{*http::AllowRule::parse("GET /open/*")}};
    const auto given = http::AllowRule::parse(choices.part());
    if (given) terms.rules.push_back(*given);
    std::string_view fields = choices.part();
    std::string_view target = http::take_until(fields, '\n');
    const std::string_view method = http::take_until(target, ' ');
    const auto request = http::rebuild(method, target, fields, choices.rest, terms);
    if (!request) return;

    const std::string sent = request->target.text();
    const std::string& path = request->target.path;
    HOLDS(std::ranges::all_of(sent, [](char c) { return c > ' ' && c <= '~' && c != '#' && c != '\\'; }));
    HOLDS(sent.starts_with('/') && !can_climb(path));
    HOLDS(given || (request->method == "GET" && path.starts_with("/open/") && path.size() > 6 &&
                    !http::decode_field(path.substr(6))->contains('/')));

    // What is sent passes again, unchanged.
    std::string again;
    for (const auto& [name, value] : request->headers) {
        HOLDS(!name.contains("method") && value.string().find_first_of("\r\n") == std::string_view::npos);
        again += name + ": " + std::string(value.string()) + '\n';
    }
    const auto second = http::rebuild(request->method, sent, again, request->body, terms);
    HOLDS(second && second->target.text() == sent && second->body == request->body);
}

Seeds http_rules_seeds() {
    using namespace std::string_literals;
    return {
        "\0GET /open/a%2e%2Fb?x=1&y[]=%20+\naccept: */*\nx-http-method-override: PUT\n\0"s,
        "\0GET /open/..;/%252e%252e\\secret\n\0"s, "GET /@*%2F*/**\0GET /@a%2fb/c/\n\0"s,
        "POST /t?k=a*\0POST /t?k=ab\ncontent-type: application/json\n\0{\"a\": [1]}"s,
        "PUT /*.tgz\0PUT /a.tgz\ncontent-type: multipart/mixed\n\0content-disposition: name=_metho\na=1&b"s};
}

// Whatever a server says of its range, the agent's part lies within the content.
void check_http_range(std::string_view input) {
    Choices choices{input};
    const auto range = http::WideRange::parse(choices.part());
    const auto slice = range ? range->slice(choices.rest) : std::nullopt;
    if (slice) HOLDS(slice->skipped <= slice->of && slice->size <= slice->of - slice->skipped);
}

Seeds http_range_seeds() {
    using namespace std::string_literals;
    return {"bytes=600-700\0bytes 88-1212/5000"s, "bytes=-5\0bytes 0-9/10"s, "bytes=9-\0bytes 0-2000/*"s};
}

const Target http_range_target("http_range", check_http_range, http_range_seeds);
const Target http_rules_target("http_rules", check_http_rules, http_rules_seeds);

}  // namespace
}  // namespace cordon::fuzz
