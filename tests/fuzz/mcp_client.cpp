// Where gatewayd reads MCP's bytes by itself: the id scanner, header mirroring, and a resource's URI.
#include <algorithm>
#include <set>

#include "gatewayd/mcp/definition.hpp"
#include "gatewayd/mcp/id_scanner.hpp"
#include "gatewayd/mcp/uri.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

std::optional<std::int64_t> scan_id(std::string_view line, std::size_t step) {
    mcp::IdScanner scanner;
    for (Choices unread{line}; !unread.rest.empty();) scanner.feed(unread.bytes(step));
    return scanner.id();
}

// On a valid message the scanner finds the id that the parser finds.
void check_mcp_id(std::string_view line) {
    HOLDS(scan_id(line, 1) == scan_id(line, line.size()));
    const auto message = json::parse(line);
    if (!message) return;
    const std::int64_t id = (*message)["id"].integer().value_or(0);
    HOLDS(scan_id(json::dump(*message), 7).value_or(0) == std::max<std::int64_t>(id, 0));
}

Seeds mcp_id_seeds() {
    return {R"({"result":{"id":1,"a":["\"id\":2,\\"]}, "id" : 34,"jsonrpc":"2.0"})", R"({"id":"5"})"};
}

// The input is a schema, a NUL and arguments. Neither can break a header's line or repeat its name.
void check_mcp_headers(std::string_view input) {
    Choices parts{input};
    const auto schema = json::parse(parts.part());
    const auto arguments = json::parse(parts.rest);
    if (!schema || !arguments || !mcp::has_valid_mirrors(*schema)) return;
    std::vector<std::string> lines;
    mcp::mirror_arguments(*schema, *arguments, lines);
    std::set<std::string> names;
    for (const std::string& line : lines) {
        const std::size_t colon = line.find(": ");
        HOLDS(colon != line.npos);
        const std::string name = json::fold_case(line.substr(0, colon));
        const std::string value = line.substr(colon + 2);
        HOLDS(name.starts_with("mcp-param-") && !name.contains(' ') && names.insert(name).second);
        HOLDS(std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; }));
        HOLDS(!value.starts_with(' ') && !value.ends_with(' '));  // The server would strip them.
    }
}

Seeds mcp_headers_seeds() {
    return {std::string(
                R"({"properties":{"a":{"type":"string","x-mcp-header":"A"},"o":{"default":{},"properties":)"
                R"({"n":{"type":"integer","x-mcp-header":"N"}}}},"anyOf":[{}]})") +
            '\0' + R"({"a":"x\r\ny: z","o":{"n":1}})"};
}

// The input is a pattern, a NUL and a URI. No spelling of the secret folder goes to the open sink.
void check_mcp_uri(std::string_view input) {
    static const Plan plan{.tools = {{.allow = {"doc://a/*"}}, {.allow = {"doc://a/secret/*"}}}};
    Choices parts{input};
    const std::string_view pattern = parts.part().substr(0, 512);
    const std::string_view uri = parts.rest.substr(0, mcp::max_uri);
    HOLDS(mcp::matches_uri(pattern, pattern));
    if (!pattern.contains('*')) HOLDS(mcp::matches_uri(pattern, uri) == (pattern == uri));
    if (mcp::sink_of_uri(plan, uri) != std::size_t{0}) return;
    HOLDS(uri.starts_with("doc://a/") && !uri.contains("/../"));
    HOLDS(!json::fold_case(uri).starts_with("doc://a/secret/"));
}

Seeds mcp_uri_seeds() {
    return {std::string("doc://*/b*") + '\0' + "doc://a/b/%2e./Secret//c?d=e"};
}

const Target mcp_uri_target("mcp_uri", check_mcp_uri, mcp_uri_seeds);
const Target mcp_id_target("mcp_id", check_mcp_id, mcp_id_seeds);
const Target mcp_headers_target("mcp_headers", check_mcp_headers, mcp_headers_seeds);

}  // namespace
}  // namespace cordon::fuzz
