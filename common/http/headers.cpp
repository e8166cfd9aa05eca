#include "common/http/headers.hpp"

#include <algorithm>

#include "common/http/target.hpp"

namespace cordon::http {
namespace {

// Lists of names. A "*" at either end of one stands for any text.
constexpr std::string_view standard =
    "accept accept-encoding accept-language cache-control content-encoding content-type git-protocol "
    "idempotency-key if-match if-modified-since if-none-match if-range if-unmodified-since pragma range";
// They describe the hop to Cordon, and the courier writes its own.
constexpr std::string_view of_the_connection =
    "connection content-length expect host http2-settings keep-alive proxy-connection te trailer "
    "transfer-encoding upgrade";
// Many clients will not start without a login, so agents give them a placeholder.
constexpr std::string_view usual_logins = "api-key authorization cookie proxy-authorization x-api-key";
// They describe the client, or trace it.
constexpr std::string_view of_the_client =
    "accept-charset b3 baggage dnt npm-* origin pacote-* priority referer sec-* sentry-trace traceparent "
    "tracestate upgrade-insecure-requests user-agent x-amzn-trace-id x-b3-* x-datadog-* x-goog-api-client "
    "x-request-id x-requested-with x-stainless-*";

constexpr std::string_view credentials =
    "*authoriz* *authentic* auth *-auth auth-* *-auth-* *cookie* *api-key* *apikey* *access-key* *-secret "
    "*secret-key* *subscription-key* *password* *credential* token x-token *api-token *access-token "
    "*private-token *security-token *session-token job-token deploy-token x-vault-token x-jfrog-art-api";
constexpr std::string_view overrides =
    "*http-method* *method-override* x-method x-original-* x-rewrite-* forwarded x-forwarded-* x-host";

// A server may answer a login with a session of its own, which is as good as the key.
constexpr std::string_view sessions =
    "*auth* *token* *session* *secret* *key* *jwt* *bearer* *ticket* *login* *signature* *csrf* *xsrf* sid "
    "*-sid";
constexpr std::string_view of_paging = "*page* *paging* *pagination* *continuation* *cursor* *next*";
// They would send the client elsewhere, bind it to the server's own certificate, or pass for Cordon's words.
constexpr std::string_view steering =
    "alt-svc cordon-* expect-ct nel proxy-* public-key-pins* refresh report-to reporting-endpoints "
    "strict-transport-security";

// CGI and its heirs read "_", "." and "-" alike.
std::string with_hyphens(std::string_view name) {
    std::string plain(name);
    std::ranges::replace_if(plain, [](char c) { return c == '_' || c == '.'; }, '-');
    return plain;
}

bool matches(std::string_view pattern, std::string_view name) {
    const bool open_start = pattern.starts_with('*'), open_end = pattern.ends_with('*');
    pattern.remove_prefix(open_start ? 1 : 0);
    pattern.remove_suffix(open_end ? 1 : 0);
    if (open_start) return open_end ? name.contains(pattern) : name.ends_with(pattern);
    return open_end ? name.starts_with(pattern) : name == pattern;
}

bool lists(std::string_view patterns, std::string_view name) {
    while (!patterns.empty()) {
        if (matches(take_until(patterns, ' '), name)) return true;
    }
    return false;
}

}  // namespace

Fate fate_of(std::string_view name, std::span<const std::string> also_passed) {
    if (lists(standard, name) || std::ranges::count(also_passed, name) != 0) return Fate::passed;
    const bool harmless =
        lists(of_the_connection, name) || lists(usual_logins, name) || lists(of_the_client, name);
    return harmless ? Fate::dropped : Fate::unknown;
}

std::string_view why_never_passed(std::string_view name) {
    const std::string plain = with_hyphens(name);
    if (lists(credentials, plain)) return "is a credential, which only the sink's `headers` can give";
    if (lists(overrides, plain)) return "could change the method or the URL that the rules have judged";
    if (lists(of_the_connection, plain) || plain == "user-agent") return "is set by Cordon";
    return {};
}

bool is_withheld(std::string_view name) {
    const std::string plain = with_hyphens(name);
    const bool is_name =
        !plain.empty() && plain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == plain.npos;
    return !is_name || lists(of_the_connection, plain) || lists(steering, plain) ||
           lists(credentials, plain) || (lists(sessions, plain) && !lists(of_paging, plain));
}

}  // namespace cordon::http
