#include "bridge/loopback/routes.hpp"

#include "bridge/loopback/mcp_endpoint.hpp"
#include "bridge/loopback/model_list.hpp"
#include "common/protocol/mcp.hpp"
#include "common/protocol/model_routes.hpp"

namespace cordon::bridge {
namespace {

using wire::Refusal;

constexpr std::string_view mcp_path = "/mcp";

bool is_loopback(std::string_view authority) {
    if (authority.starts_with("http://")) authority.remove_prefix(7);
    const std::string_view host = authority.substr(0, authority.find_last_of(":]"));
    return host == "127.0.0.1" || host == "localhost" || host == "[::1]" || authority == "[::1]";
}

// The agent may run a browser, and a page in it is not the agent.
bool is_foreign(const Request& request, std::string_view header) {
    return request.fields.contains(header) && !is_loopback(request.field(header));
}

// Some clients offer h2c with every request and carry on without it.
bool wants_upgrade(const Request& request) {
    return request.fields.contains("upgrade") && request.field("upgrade") != "h2c";
}

}  // namespace

std::optional<HttpRoute> http_route_of(const Request& request, const Terms& terms) {
    constexpr std::string_view prefix = "/http/";
    if (!request.target.starts_with(prefix)) return std::nullopt;
    const std::string_view rest = std::string_view(request.target).substr(prefix.size());
    const std::string_view name = rest.substr(0, rest.find_first_of("/?"));
    const auto found = terms.http.find(name);
    if (found == terms.http.end()) return std::nullopt;
    return HttpRoute{found->second, rest.substr(name.size())};
}

std::optional<Refusal> check_head(const Request& request, const Terms& terms) {
    if (is_foreign(request, "origin") || is_foreign(request, "host")) return Refusal::bad_origin;
    if (wants_upgrade(request)) return Refusal::upgrade;
    // Only chunks can tell a whole download from a cut one.
    if (http_route_of(request, terms))
        return request.knows_chunks ? std::nullopt : std::optional(Refusal::bad_http);
    if (is_model_list(request.path))
        return request.method == "GET" ? std::nullopt : std::optional(Refusal::bad_method);
    const bool mcp = request.path == mcp_path;
    if (!mcp && model_route_of(request.path) == nullptr) return Refusal::unknown_path;
    // MCP clients try GET and DELETE as a matter of course; the endpoint answers those itself.
    if (request.method == "POST" || (mcp && (request.method == "GET" || request.method == "DELETE"))) {
        return std::nullopt;
    }
    return Refusal::bad_method;
}

std::optional<Refusal> check_head_for_sink_host(const Request& request, std::string_view origin) {
    if (is_foreign(request, "origin") && request.field("origin") != origin) return Refusal::bad_origin;
    if (wants_upgrade(request)) return Refusal::upgrade;
    if (!request.knows_chunks || !request.target.starts_with('/')) return Refusal::bad_http;
    return std::nullopt;
}

int status_of(Refusal refusal) {
    switch (refusal) {
        case Refusal::bad_origin:
        case Refusal::unknown_host: return 403;
        case Refusal::unknown_path: return 404;
        case Refusal::bad_method: return 405;
        case Refusal::too_slow: return 408;
        case Refusal::too_large: return 413;
        case Refusal::upgrade: return 426;
        default: return 400;
    }
}

std::string refusal_body(const Request& request, Refusal refusal) {
    const std::string_view word = wire::refusal_words.at(static_cast<std::size_t>(refusal));
    const std::string message = "Cordon refused this request: " + std::string(word);
    if (request.path.starts_with(mcp_path)) return mcp_error(nullptr, mcp::invalid_request, message);
    return json::dump(api_error(dialect_of(request), status_of(refusal), word, message));
}

std::string refusal_body_for_sink_host(Refusal refusal) {
    const std::string_view word = wire::refusal_words.at(static_cast<std::size_t>(refusal));
    std::string message = "Cordon refused this request: " + std::string(word);
    if (refusal == Refusal::unknown_host)
        message += ". No [http] sink of this run has that scheme, host and port.";
    return json::dump(json::Object{{"error", message}, {"reason", word}}) + '\n';
}

}  // namespace cordon::bridge
