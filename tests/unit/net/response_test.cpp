#include "gatewayd/courier/response.hpp"

#include <doctest/doctest.h>

namespace {

// What has been passed on, and whether the response is whole, after `body` came byte by byte.
std::pair<std::string, bool> read_chunked(std::string_view body) {
    std::string content;
    cordon::courier::ResponseReader reader(
        false, {[](const cordon::courier::Head&) {}, [&content](std::string_view more) { content += more; }});
    cordon::Buffer input;
    input.append("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (std::size_t at = 0; at < body.size(); ++at) {
        input.append(body.substr(at, 1));
        REQUIRE(reader.read(input));
    }
    return {content, reader.complete()};
}

}  // namespace

TEST_CASE("an empty chunked body may arrive byte by byte") {
    for (const char* body : {"0\r\n\r\n", "00\r\n\r\n", "0\r\nA: b\r\n\r\n"})
        CHECK(read_chunked(body) == std::pair<std::string, bool>("", true));
}

TEST_CASE("a chunk that looks like the last one is passed on at once") {
    CHECK(read_chunked("3\r\n0\r\n") == std::pair<std::string, bool>("0\r\n", false));
}
