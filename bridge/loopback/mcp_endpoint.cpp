#include "bridge/loopback/mcp_endpoint.hpp"

#include <algorithm>
#include <array>
#include <boost/beast/core/detail/base64.hpp>
#include <cstdlib>

#include "common/protocol/mcp.hpp"

namespace cordon::bridge {
namespace {

using json::Object;
using json::Value;
using mcp::Offer;
using wire::Refusal;

constexpr std::string_view server_info = R"({"name":"cordon","version":")" CORDON_VERSION R"("})";
constexpr std::string_view cache_hints = R"("ttlMs":0,"cacheScope":"private",)";
// An older client says only once that it can fill in forms. It is given this as its session, and so says it
// again with every request.
constexpr std::string_view forms_session = "cordon-forms";

struct Asked {
    const Request& request;
    const Value& params;
    const Terms& terms;
};

enum class Eras : std::uint8_t { both, legacy, modern };

struct Method {
    std::string_view name;
    void (*serve)(const Asked& asked, McpAnswer& answer);
    std::optional<Offer> needs;  // The method exists only if the run has such a sink.
    std::string_view named_by;   // The parameter that the Mcp-Name header repeats.
    bool cacheable = false;
    Eras eras = Eras::both;
};

McpAnswer turn_away(int status, const Value& id, int code, std::string_view message,
                    Refusal refusal = Refusal::bad_request, const Value& data = {}) {
    return {.status = status, .body = mcp_error(id, code, message, data), .refusal = refusal};
}

Value all_versions() {
    json::Array versions{mcp::modern_version};
    versions.insert(versions.end(), mcp::legacy_versions.begin(), mcp::legacy_versions.end());
    return versions;
}

// The next level of a value that was kept as text.
Value unfolded(const Value& value) {
    return json::parse(value.folded(), {.levels = 1}).value_or(Value());
}

bool header_holds(const Request& request, const std::string& name, const Value& value) {
    namespace base64 = boost::beast::detail::base64;
    if (!request.fields.contains(name)) return value.is_null();
    const std::string header(request.field(name));
    const std::string text = value.is_string() ? std::string(value.string()) : json::dump(value);
    if (header.starts_with("=?base64?") && header.ends_with("?=")) {
        std::string encoded(base64::encoded_size(text.size()), '\0');
        base64::encode(encoded.data(), text.data(), text.size());
        return header == "=?base64?" + encoded + "?=";
    }
    if (header == text || !value.is_number()) return header == text && !value.is_null();
    // 42 and 42.0 are one integer.
    char* end = nullptr;
    return std::strtold(header.c_str(), &end) == std::strtold(text.c_str(), nullptr) && !header.empty() &&
           *end == '\0';
}

bool mirrors_agree(const Request& request, const Value& schema, const Value& folded) {
    if (!schema.is_object()) return true;
    const Value arguments = unfolded(folded);
    return std::ranges::all_of(schema["properties"].object(), [&](const json::Member& property) {
        const Value& value = arguments[property.key];
        const Value& name = property.value["x-mcp-header"];
        return name.is_string() ? header_holds(request, "mcp-param-" + json::fold_case(name.string()), value)
                                : mirrors_agree(request, property.value, value);
    });
}

bool call_headers_agree(const Asked& asked, const Method* method) {
    if (method == nullptr || method->named_by.empty()) return true;
    if (!header_holds(asked.request, "mcp-name", asked.params[method->named_by])) return false;
    const auto tool = asked.terms.tools.find(asked.params["name"].string());
    return method->needs != Offer::tool || tool == asked.terms.tools.end() ||
           mirrors_agree(asked.request, asked.terms.mirrors.at(tool->second), asked.params["arguments"]);
}

// The stateless revision repeats parts of the body in headers, and the two must agree.
std::optional<McpAnswer> check_modern(const Asked& asked, const Value& message, const Method* method) {
    const Request& request = asked.request;
    const Value& id = message["id"];
    const Value meta = unfolded(message["params"]["_meta"]);
    const Value& version = meta[mcp::version_key];
    if (!version.is_string() || !meta[mcp::capabilities_key].folded().starts_with('{')) {
        return turn_away(400, id, mcp::invalid_params,
                         "_meta lacks the protocol version or the capabilities");
    }
    if (request.field("mcp-protocol-version") != version.string() ||
        request.field("mcp-method") != message["method"].string() || !call_headers_agree(asked, method)) {
        return turn_away(400, id, mcp::header_mismatch, "A header is missing or differs from the body");
    }
    if (version.string() != mcp::modern_version) {
        return turn_away(400, id, mcp::unsupported_version, "Unsupported protocol version",
                         Refusal::bad_request, Object{{"supported", all_versions()}, {"requested", version}});
    }
    return std::nullopt;
}

bool has(const Terms& terms, Offer offer) {
    return offer == Offer::tool || std::ranges::count(terms.offers, offer) != 0;
}

bool fills_forms(const Value& capabilities) {
    const Value modes = unfolded(unfolded(capabilities)["elicitation"]);
    return modes.is_object() && (modes.object().empty() || modes.find("form") != nullptr);
}

void end_greeting(const Terms& terms, McpAnswer& answer) {
    Value capabilities;
    for (const mcp::OfferInfo& each : mcp::offers) {
        if (has(terms, each.offer)) capabilities.set(each.plural, Object{});
    }
    answer.body += R"(,"capabilities":)" + json::dump(capabilities);
    answer.body += terms.has_instructions ? R"(,"instructions":)" : "}}";
    if (terms.has_instructions) answer.part = wire::CatalogPart::instructions;
}

void initialize(const Asked& asked, McpAnswer& answer) {
    const std::string_view version = asked.params["protocolVersion"].string();
    answer.body = mcp_opening(answer) + R"("protocolVersion":)";
    answer.body += json::dump(mcp::is_legacy(version) ? version : mcp::legacy_versions[0]);
    answer.body.append(R"(,"serverInfo":)").append(server_info);
    if (fills_forms(asked.params["capabilities"]))
        answer.headers.append("Mcp-Session-Id: ").append(forms_session).append("\r\n");
    end_greeting(asked.terms, answer);
}

void discover(const Asked& asked, McpAnswer& answer) {
    answer.body = mcp_opening(answer) + R"("supportedVersions":)" + json::dump(all_versions());
    answer.body.append(R"(,"_meta":{"io.modelcontextprotocol/serverInfo":)").append(server_info).append("}");
    end_greeting(asked.terms, answer);
}

void ping(const Asked& /*asked*/, McpAnswer& answer) {
    answer.body = mcp_opening(answer) + "}}";
}

template <Offer offer, wire::CatalogPart part>
void list_definitions(const Asked& /*asked*/, McpAnswer& answer) {
    answer.body = mcp_opening(answer) + json::dump(info(offer).plural) + ':';
    answer.part = part;
}

template <bool templates>
void list_resources(const Asked& asked, McpAnswer& answer) {
    answer.gathers = templates ? "resourceTemplates" : "resources";
    answer.cursor = asked.params["cursor"].string();
}

// What the agent can take before the result, and its answers to the questions of an earlier call.
void read_terms(const Asked& asked, McpAnswer& answer) {
    const Request& request = asked.request;
    const Value meta = unfolded(asked.params["_meta"]);
    const bool streams = request.knows_chunks && request.field("accept").contains("text/event-stream");
    if (const Value& token = meta["progressToken"]; streams && (token.is_string() || token.is_number())) {
        answer.progress_token = token;
        answer.terms.set("progress", true);
    }
    if (answer.modern ? fills_forms(meta[mcp::capabilities_key])
                      : streams && request.field("mcp-session-id") == forms_session)
        answer.terms.set("forms", true);
    if (!answer.modern || asked.params["requestState"].is_null()) return;
    answer.terms.set("state", asked.params["requestState"]);
    answer.terms.set("answers", asked.params["inputResponses"]);
}

template <Offer offer>
void call_by_name(const Asked& asked, McpAnswer& answer) {
    const auto sink = asked.terms.tools.find(asked.params["name"].string());
    const Value& arguments = asked.params["arguments"];
    if (sink == asked.terms.tools.end() || asked.terms.offer_of(sink->second) != offer) {
        answer = turn_away(200, answer.id, mcp::invalid_params, "Unknown " + std::string(info(offer).noun),
                           Refusal::unknown_tool);
    } else if (!arguments.is_null() && !arguments.folded().starts_with('{')) {
        answer = turn_away(200, answer.id, mcp::invalid_params, "The arguments must be an object");
    } else if (arguments.folded().size() > asked.terms.frame) {
        answer =
            turn_away(413, answer.id, mcp::invalid_params, "The arguments are too large", Refusal::too_large);
    } else {
        answer.sink = sink->second;
        answer.name = sink->first;
        answer.arguments = arguments.is_null() ? "{}" : arguments.folded();
        read_terms(asked, answer);
    }
}

void read_resource(const Asked& asked, McpAnswer& answer) {
    if (!asked.params["uri"].is_string()) {
        answer = turn_away(200, answer.id, mcp::invalid_params, "The uri must be a string");
        return;
    }
    answer.sink = wire::uri_index;
    answer.name = asked.params["uri"].string();
    answer.arguments = json::dump(Object{{"uri", answer.name}});
    read_terms(asked, answer);
}

// Every method that the agent has.
constexpr std::array methods{
    Method{.name = "initialize", .serve = initialize, .eras = Eras::legacy},
    Method{.name = "ping", .serve = ping, .eras = Eras::legacy},
    Method{.name = "server/discover", .serve = discover, .cacheable = true, .eras = Eras::modern},
    Method{"tools/list", list_definitions<Offer::tool, wire::CatalogPart::tools>, Offer::tool, "", true},
    Method{"tools/call", call_by_name<Offer::tool>, Offer::tool, "name"},
    Method{"prompts/list", list_definitions<Offer::prompt, wire::CatalogPart::prompts>, Offer::prompt, "",
           true},
    Method{"prompts/get", call_by_name<Offer::prompt>, Offer::prompt, "name"},
    Method{"resources/list", list_resources<false>, Offer::resource, "", true},
    Method{"resources/templates/list", list_resources<true>, Offer::resource, "", true},
    Method{"resources/read", read_resource, Offer::resource, "uri", true},
};

const Method* find_method(std::string_view name, bool modern, const Terms& terms) {
    const auto* const found = std::ranges::find(methods, name, &Method::name);
    if (found == methods.end() || found->eras == (modern ? Eras::legacy : Eras::modern)) return nullptr;
    return !found->needs || has(terms, *found->needs) ? found : nullptr;
}

// A client that cannot show the form answers with an error, and the server then hears that it was dismissed.
std::optional<Value> answer_to_form(const Value& message) {
    if (message["jsonrpc"].string() != "2.0" || message.find("method") != nullptr ||
        !message["id"].is_string())
        return std::nullopt;
    if (message["result"].is_object()) return message["result"];
    if (message["error"].is_object()) return Object{{"action", "cancel"}};
    return std::nullopt;
}

}  // namespace

McpAnswer answer_mcp(const Request& request, const Terms& terms) {
    if (request.method != "POST") {
        return {.status = 405,
                .body = mcp_error(nullptr, mcp::invalid_request, "This server has no sessions")};
    }
    const auto parsed = json::parse(request.body, {.levels = 2, .mend = true});
    if (!parsed) return turn_away(400, nullptr, mcp::parse_error, "Parse error", Refusal::bad_json);
    const Value& message = *parsed;
    if (message.is_array()) {
        return turn_away(400, nullptr, mcp::invalid_request, "Batches are not accepted", Refusal::batch);
    }
    if (auto answer = answer_to_form(message))
        return {.status = 202, .id = message["id"], .elicited = std::move(answer)};
    const Value* id = message.find("id");
    if (message["jsonrpc"].string() != "2.0" || !message["method"].is_string() ||
        (id != nullptr && !id->is_string() && !id->is_number())) {
        return turn_away(400, nullptr, mcp::invalid_request, "Invalid request");
    }
    // Without sessions, a cancellation's id could be any client's. Closing the connection cancels.
    if (id == nullptr) return {.status = 202};

    const std::string_view header = request.field("mcp-protocol-version");
    const bool modern = unfolded(message["params"]["_meta"]).find(mcp::version_key) != nullptr ||
                        header == mcp::modern_version || message["method"].string() == "server/discover";
    const Asked asked{request, message["params"], terms};
    const Method* const method = find_method(message["method"].string(), modern, terms);
    if (modern) {
        if (auto unfit = check_modern(asked, message, method)) return std::move(*unfit);
    } else if (!header.empty() && !mcp::is_legacy(header) && message["method"].string() != "initialize") {
        return turn_away(400, *id, mcp::invalid_request, "Unsupported protocol version");
    }
    if (method == nullptr) {
        return turn_away(modern ? 404 : 200, *id, mcp::method_not_found, "Method not found",
                         Refusal::unknown_method);
    }
    McpAnswer answer{.id = *id, .modern = modern, .cacheable = method->cacheable};
    method->serve(asked, answer);
    return answer;
}

std::string mcp_opening(const McpAnswer& answer, bool complete) {
    std::string opening = R"({"jsonrpc":"2.0","id":)" + json::dump(answer.id) + R"(,"result":{)";
    if (!answer.modern || !complete) return opening;
    return opening.append(R"("resultType":"complete",)").append(answer.cacheable ? cache_hints : "");
}

std::string mcp_error(const Value& id, int code, std::string_view message, const Value& data) {
    Value error = Object{{"code", code}, {"message", message}};
    if (!data.is_null()) error.set("data", data);
    return json::dump(Object{{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}});
}

}  // namespace cordon::bridge
