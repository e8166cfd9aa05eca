// What an agent can send to the bridge's loopback: HTTP requests, and MCP inside them.
#include "bridge/loopback/dns.hpp"
#include "bridge/loopback/mcp_endpoint.hpp"
#include "bridge/loopback/model_list.hpp"
#include "bridge/loopback/routes.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

constexpr std::size_t body_limit = 256;

struct Reading {
    bridge::Request request;
    std::optional<wire::Refusal> refusal;
    std::size_t consumed = 0;
};

Reading read_in_steps(std::string_view bytes, std::size_t step) {
    bridge::RequestReader reader(body_limit);
    Buffer input;
    Choices unsent{bytes};
    std::optional<wire::Refusal> refusal;
    while (!unsent.rest.empty() && !refusal && !reader.request.complete) {
        input.append(unsent.bytes(step));
        refusal = reader.read(input);
    }
    return {reader.request, refusal, bytes.size() - unsent.rest.size() - input.size()};
}

// Where a request ends, and what it says, must not depend on how it was cut into reads.
void check_http_request(std::string_view input) {
    Choices choices{input};
    const std::size_t step = 1U + choices.byte() % 32U;
    const Reading whole = read_in_steps(choices.rest, choices.rest.size());
    const Reading cut = read_in_steps(choices.rest, step);
    const bridge::Request& request = whole.request;
    HOLDS(request.body.size() <= body_limit && cut.request.body.size() <= body_limit);
    const bool served = request.complete && !whole.refusal;
    HOLDS(served == (cut.request.complete && !cut.refusal));
    if (served) {
        HOLDS(whole.consumed == cut.consumed && request.body == cut.request.body);
        HOLDS(request.path == cut.request.path && request.fields == cut.request.fields);
        HOLDS(!request.fields.contains("content-length") || !request.fields.contains("transfer-encoding"));
        for (const auto& [name, value] : request.fields)
            HOLDS((name + value).find_first_of("\r\n") == std::string::npos);
    }
    const auto refusal = whole.refusal ? whole.refusal : bridge::check_head(request, {});
    if (refusal) {
        HOLDS(bridge::status_of(*refusal) / 100 == 4 && json::parse(bridge::refusal_body(request, *refusal)));
    } else if (bridge::is_model_list(request.path)) {
        HOLDS(request.method == "GET");
    } else {
        HOLDS(request.path == "/mcp" || (request.path.starts_with("/v1") && request.method == "POST"));
    }
}

Seeds http_request_seeds() {
    return {
        "0POST /mcp?a HTTP/1.1\r\nHost: 127.0.0.1:8400\r\nOrigin: http://[::1]\r\nContent-Length: "
        "2\r\n\r\n{}GET",
        "5POST /v1/messages HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\n{}\r\n0\r\nA: b\r\n\r\n",
        "9GET /v1/responses HTTP/1.0\r\nConnection: keep-alive, upgrade\r\nUpgrade: h2c\r\nA: b\r\n "
        "c\r\n\r\n"};
}

// The input is the body, then three headers, separated by NULs. Every answer is JSON-RPC under the
// request's id, and only the arguments of a configured tool go on.
void check_mcp_endpoint(std::string_view input) {
    static const bridge::Terms terms{
        .frame = 1 << 20, .tools = {{"a", 0}, {"b", 1}}, .mirrors = json::Array(2)};
    Choices parts{input};
    bridge::Request request{.method = "POST", .path = "/mcp", .body = std::string(parts.part())};
    for (const char* name : {"mcp-protocol-version", "mcp-method", "mcp-name"}) {
        if (const std::string_view value = parts.part(); !value.empty()) request.fields[name] = value;
    }
    const bridge::McpAnswer answer = bridge::answer_mcp(request, terms);
    const json::Value asked = json::parse(request.body, {.mend = true}).value_or(json::Value());
    if (answer.sink) {
        const json::Value& arguments = asked["params"]["arguments"];
        HOLDS(!answer.refusal && asked["method"].string() == "tools/call");
        HOLDS(asked["params"]["name"].string() == (*answer.sink == 0 ? "a" : "b"));
        HOLDS(answer.arguments.starts_with('{') &&
              answer.arguments == (arguments.is_null() ? "{}" : json::dump(arguments)));
    }
    if (answer.status == 202)
        return HOLDS(answer.body.empty() && !answer.sink && (asked.find("id") == nullptr || answer.elicited));
    std::string whole = answer.body;
    if (answer.sink) whole = bridge::mcp_opening(answer) + R"("content":[]}})";
    if (answer.part) whole += "[]}}";
    const auto reply = json::parse(whole);
    HOLDS(reply && (*reply)["jsonrpc"].string() == "2.0");
    HOLDS((*reply)["error"].is_object() == answer.refusal.has_value() &&
          (*reply)["result"].is_object() == !answer.refusal);
    HOLDS(json::dump((*reply)["id"]) == json::dump(asked["id"]) ||
          (answer.refusal && (*reply)["id"].is_null()));
}

Seeds mcp_endpoint_seeds() {
    using namespace std::string_literals;
    const std::string meta = R"("_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",)"
                             R"("io.modelcontextprotocol/clientCapabilities":{}}}})"
                             "\0002026-07-28\0"s;
    return {
        R"({"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}})",
        R"({"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"a","arguments":{"k":1}}})",
        R"({"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"b",)" + meta + "tools/call\0b"s,
        R"({"jsonrpc":"2.0","id":3,"method":"server/discover","params":{)" + meta + "server/discover"};
}

// An answer has the question's id, holds one address at most, and is never taken for a question.
void check_dns(std::string_view query) {
    const auto answer = bridge::answer_dns(query);
    if (!answer) return;
    HOLDS(answer->packet.starts_with(query.substr(0, 2)) && answer->packet.size() <= query.size() + 16);
    HOLDS(!bridge::answer_dns(answer->packet));
}

Seeds dns_seeds() {
    using namespace std::string_literals;
    return {"id\1\0\0\1\0\0\0\0\0\0\3npm\4test\0\0\1\0\1"s, "id\1\0\0\1\0\0\0\0\0\0\1x\4arpa\0\0\14\0\1"s};
}

const Target dns_target("dns", check_dns, dns_seeds);
const Target http_request_target("http_request", check_http_request, http_request_seeds);
const Target mcp_endpoint_target("mcp_endpoint", check_mcp_endpoint, mcp_endpoint_seeds);

}  // namespace
}  // namespace cordon::fuzz
