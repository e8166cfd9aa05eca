#include "bridge/loopback/mcp_endpoint.hpp"

#include <boost/beast/core/detail/base64.hpp>
#include <cstdlib>

#include "common/protocol/mcp.hpp"

namespace cordon::bridge {
namespace {

using json::Object;
using json::Value;
using wire::Refusal;

constexpr std::string_view server_info = R"({"name":"cordon","version":")" CORDON_VERSION R"("})";
constexpr std::string_view cache_hints = R"("ttlMs":0,"cacheScope":"private",)";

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

bool call_headers_agree(const Request& request, const Value& params, const Terms& terms) {
    if (!header_holds(request, "mcp-name", params["name"])) return false;
    const auto tool = terms.tools.find(params["name"].string());
    return tool == terms.tools.end() ||
           mirrors_agree(request, terms.mirrors.at(tool->second), params["arguments"]);
}

// The stateless revision repeats parts of the body in headers, and the two must agree.
std::optional<McpAnswer> check_modern(const Request& request, const Value& message, const Terms& terms) {
    const Value& id = message["id"];
    const Value meta = unfolded(message["params"]["_meta"]);
    const Value& version = meta[mcp::version_key];
    if (!version.is_string() || !meta[mcp::capabilities_key].folded().starts_with('{')) {
        return turn_away(400, id, mcp::invalid_params,
                         "_meta lacks the protocol version or the capabilities");
    }
    if (request.field("mcp-protocol-version") != version.string() ||
        request.field("mcp-method") != message["method"].string() ||
        (message["method"].string() == "tools/call" &&
         !call_headers_agree(request, message["params"], terms))) {
        return turn_away(400, id, mcp::header_mismatch, "A header is missing or differs from the body");
    }
    if (version.string() != mcp::modern_version) {
        return turn_away(400, id, mcp::unsupported_version, "Unsupported protocol version",
                         Refusal::bad_request, Object{{"supported", all_versions()}, {"requested", version}});
    }
    return std::nullopt;
}

McpAnswer serve(const Value& message, bool modern, const Terms& terms) {
    const Value& id = message["id"];
    const Value& params = message["params"];
    const std::string_view method = message["method"].string();
    McpAnswer answer{.body = R"({"jsonrpc":"2.0","id":)" + json::dump(id) + R"(,"result":{)"};
    std::string& body = answer.body;
    answer.modern = modern;
    if (modern) body += R"("resultType":"complete",)";

    if (method == "tools/call") {
        const auto tool = terms.tools.find(params["name"].string());
        const Value& arguments = params["arguments"];
        if (tool == terms.tools.end()) {
            return turn_away(200, id, mcp::invalid_params, "Unknown tool", Refusal::unknown_tool);
        }
        if (!arguments.is_null() && !arguments.folded().starts_with('{')) {
            return turn_away(200, id, mcp::invalid_params, "The arguments must be an object");
        }
        if (arguments.folded().size() > terms.frame) {
            return turn_away(413, id, mcp::invalid_params, "The arguments are too large", Refusal::too_large);
        }
        answer.tool = tool->second;
        answer.name = tool->first;
        answer.arguments = arguments.is_null() ? "{}" : arguments.folded();
        return answer;
    }
    if (method == "tools/list") {
        body.append(modern ? cache_hints : "").append(R"("tools":)");
        answer.part = wire::CatalogPart::tools;
        return answer;
    }
    if (modern && method == "server/discover") {
        body.append(cache_hints).append(R"("supportedVersions":)").append(json::dump(all_versions()));
        body.append(R"(,"capabilities":{"tools":{}},"_meta":{"io.modelcontextprotocol/serverInfo":)");
        body.append(server_info).append("}");
    } else if (!modern && method == "initialize") {
        const std::string_view asked = params["protocolVersion"].string();
        body.append(R"("protocolVersion":")").append(mcp::is_legacy(asked) ? asked : mcp::legacy_versions[0]);
        body.append(R"(","capabilities":{"tools":{}},"serverInfo":)").append(server_info);
    } else if (modern || method != "ping") {
        return turn_away(modern ? 404 : 200, id, mcp::method_not_found, "Method not found",
                         Refusal::unknown_method);
    }
    if (method != "ping" && terms.has_instructions) {
        body += R"(,"instructions":)";
        answer.part = wire::CatalogPart::instructions;
        return answer;
    }
    body += "}}";
    return answer;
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
    if (modern) {
        if (auto unfit = check_modern(request, message, terms)) return std::move(*unfit);
    } else if (!header.empty() && !mcp::is_legacy(header) && message["method"].string() != "initialize") {
        return turn_away(400, *id, mcp::invalid_request, "Unsupported protocol version");
    }
    return serve(message, modern, terms);
}

std::string mcp_error(const Value& id, int code, std::string_view message, const Value& data) {
    Value error = Object{{"code", code}, {"message", message}};
    if (!data.is_null()) error.set("data", data);
    return json::dump(Object{{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}});
}

}  // namespace cordon::bridge
