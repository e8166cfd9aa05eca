// How the bridge reads and routes the agent's HTTP requests. No socket is opened.
#include "bridge/loopback/request.hpp"

#include <doctest/doctest.h>

#include <optional>
#include <string>
#include <utility>

#include "bridge/loopback/routes.hpp"

using namespace cordon;
using namespace cordon::bridge;

namespace {

constexpr std::size_t max_body = 100;
const Terms terms{.http = {{"crm", 0}, {"crm2", 1}}};

std::string word_for(std::optional<wire::Refusal> refusal) {
    return std::string(refusal ? wire::refusal_words.at(std::to_underlying(*refusal)) : "accepted");
}

std::string try_to_read(const std::string& bytes) {
    Buffer input;
    input.append(bytes);
    return word_for(RequestReader(max_body).read(input));
}

Request request_of(const std::string& first_line, const std::string& fields = "") {
    Buffer input;
    input.append(first_line + "\r\n" + fields + "\r\n");
    RequestReader reader(max_body);
    REQUIRE(!reader.read(input));
    return reader.request;
}

std::string route(const std::string& first_line, const std::string& fields = "") {
    return word_for(check_head(request_of(first_line, fields), terms));
}

}  // namespace

TEST_CASE("a request reads the same wherever it is cut, and leaves the next one unread") {
    const std::string sent =
        "POST /mcp?a=1 HTTP/1.1\r\nX-Tag: a\r\nx-tag: b\r\nTransfer-Encoding: chunked\r\n\r\n"
        "2\r\nab\r\n1\r\nc\r\n0\r\nX-Trailer: late\r\n\r\nGET /next";
    for (std::size_t cut = 0; cut <= sent.size(); ++cut) {
        RequestReader reader(max_body);
        Buffer input;
        for (const std::string& part : {sent.substr(0, cut), sent.substr(cut)}) {
            input.append(part);
            REQUIRE(!reader.read(input));
        }
        const Request& request = reader.request;
        CHECK(request.complete);
        CHECK(request.path == "/mcp");
        CHECK(request.target == "/mcp?a=1");
        CHECK(request.body == "abc");
        CHECK(request.fields.at("x-tag") == "a,b");
        CHECK(!request.fields.contains("x-trailer"));
        CHECK(std::string(input.view()) == "GET /next");
    }
}

TEST_CASE("a request must have exactly one way to tell where its body ends") {
    for (const std::string fields :
         {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: 1\r\nContent-Length: 1",
          "Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding: gzip, chunked",
          "Content-Length: -1"}) {
        CHECK_MESSAGE(try_to_read("POST /mcp HTTP/1.1\r\n" + fields + "\r\n\r\n") == "bad_http", fields);
    }
}

TEST_CASE("a request's body, head and trailers each have a limit") {
    const std::string start = "POST /mcp HTTP/1.1\r\n";
    const std::string chunked = start + "Transfer-Encoding: chunked\r\n\r\n";
    const std::string long_field = "X-Long: " + std::string(RequestReader::max_head, 'x');
    CHECK(try_to_read(start + "Content-Length: 100\r\n\r\n") == "accepted");
    CHECK(try_to_read(start + "Content-Length: 101\r\n\r\n") == "too_large");
    CHECK(try_to_read(chunked + "65\r\n" + std::string(0x65, 'x')) == "too_large");
    CHECK(try_to_read(start + long_field) == "too_large");
    CHECK(try_to_read(chunked + "0\r\n" + long_field) == "too_large");
}

TEST_CASE("the loopback serves only its own paths, each with its own methods") {
    CHECK(route("POST /mcp HTTP/1.1") == "accepted");
    CHECK(route("POST /v1/messages HTTP/1.1") == "accepted");
    CHECK(route("GET /v1/models HTTP/1.1") == "accepted");
    CHECK(route("PUT /http/crm/a HTTP/1.1") == "accepted");
    CHECK(route("PUT /mcp HTTP/1.1") == "bad_method");
    CHECK(route("GET /v1/messages HTTP/1.1") == "bad_method");
    CHECK(route("POST /v1/files HTTP/1.1") == "unknown_path");
    CHECK(route("GET /http/other/a HTTP/1.1") == "unknown_path");
    CHECK(route("GET /http/crm/a HTTP/1.0") == "bad_http");
    CHECK(route("POST /mcp HTTP/1.1", "Upgrade: websocket\r\n") == "upgrade");
    CHECK(route("POST /mcp HTTP/1.1", "Upgrade: h2c\r\n") == "accepted");
}

TEST_CASE("an HTTP sink is chosen by its whole name") {
    const Request request = request_of("GET /http/crm2/a?b=1 HTTP/1.1");
    const HttpRoute found = http_route_of(request, terms).value();
    CHECK(found.sink == 1);
    CHECK(std::string(found.target) == "/a?b=1");
    CHECK(!http_route_of(request_of("GET /http/cr/a HTTP/1.1"), terms));
}

TEST_CASE("a page of another site is refused, in a browser that the agent runs") {
    CHECK(route("POST /mcp HTTP/1.1", "Host: [::1]:8400\r\nOrigin: http://localhost:3000\r\n") == "accepted");
    for (const std::string field : {"Origin: http://other.example", "Origin: null",
                                    "Origin: http://localhost.other.example", "Host: other.example:8400"}) {
        CHECK_MESSAGE(route("POST /mcp HTTP/1.1", field + "\r\n") == "bad_origin", field);
    }
    const Request request = request_of("GET /a HTTP/1.1", "Origin: https://crm.example\r\n");
    CHECK(word_for(check_head_for_sink_host(request, "https://crm.example")) == "accepted");
    CHECK(word_for(check_head_for_sink_host(request, "https://other.example")) == "bad_origin");
}
