#include <doctest/doctest.h>

#include <random>

#include "common/http/headers.hpp"
#include "gatewayd/http/links.hpp"
#include "gatewayd/http/range.hpp"
#include "gatewayd/http/request.hpp"

using namespace cordon;
using namespace cordon::http;

namespace {

std::string normal(std::string_view target) {
    const auto found = normalize(target);
    return found ? found->text() : "refused";
}

bool allows(std::string_view rule, std::string_view target) {
    return AllowRule::parse(rule).value().matches("GET", normalize(target).value());
}

// The content type and the body that would be sent.
std::string posted(const std::string& headers, std::string_view body) {
    const auto request = rebuild("POST", "/", headers, body, {{AllowRule::parse("POST /").value()}});
    if (!request) return "refused";
    return std::string(json::Value(request->headers)["content-type"].string()) + ' ' + request->body;
}

HttpSink sink_at(const std::string& name, const std::string& url) {
    return {.sink = {.alias = name}, .endpoint = {.url = url}};
}

}  // namespace

TEST_CASE("a target has one spelling") {
    CHECK(normal("") == "/");
    CHECK(normal("?a") == "/?a");
    CHECK(normal("/%61%2e%7E/%40s%2fn/") == "/a.~/@s%2Fn/");
    CHECK(normal("/a+b;c*d e/caf\xc3\xa9/100%25") == "/a%2Bb%3Bc%2Ad%20e/caf%C3%A9/100%25");
    CHECK(normal("/?q=a+b%2Bc;d&&e=&f&g[]=1&g[]=2") == "/?q=a%20b%2Bc%3Bd&e=&f&g%5B%5D=1&g%5B%5D=2");
}

TEST_CASE("what servers read in different ways is refused") {
    for (const char* target : {"a",
                               "//",
                               "//a",
                               "/a//",
                               "/a//b",
                               "/.",
                               "/a/../b",
                               "/a/%2e%2E/b",
                               "/a/.%2e",
                               "/a/..;x/b",
                               "/a/;x/b",
                               "/a/..%20/b",
                               "/a/..%2fb",
                               "/a%2f..",
                               "/a%2f%2fb",
                               "/%2fa",
                               "/a%2f",
                               "/a\\b",
                               "/a%5cb",
                               "/%252e",
                               "/%25u002e",
                               "/%u002e",
                               "/%c0%ae",
                               "/%ef%bc%8e",
                               "/a%00",
                               "/a%0d%0aX",
                               "/a%",
                               "/a%4",
                               "/a%3Fb",
                               "/a%23",
                               "/a#b",
                               "/?_method=PUT",
                               "/?%5FMETHOD=PUT",
                               "/?.method=PUT",
                               "/?$httpMethod=PUT",
                               "/?a=%ff",
                               "/?a=%"}) {
        CHECK_MESSAGE(normal(target) == "refused", std::string(target));
    }
    CHECK(normal('/' + std::string(max_target, 'a')) == "refused");
}

TEST_CASE("rules") {
    CHECK(allows("GET /a/*", "/a/b?any=1"));
    for (const char* other : {"/a", "/a/", "/a/b/", "/a/b/c", "/a/b%2Fc", "/A/b", "/ab"})
        CHECK_FALSE(allows("GET /a/*", other));
    for (const char* below : {"/a/", "/a/b", "/a/b/c/"}) CHECK(allows("GET /a/**", below));
    for (const char* other : {"/a", "/ab/c", "/a/b/c%2Fd"}) CHECK_FALSE(allows("GET /a/**", other));
    CHECK(allows("GET /@*%2f*", "/@scope%2Fname"));
    CHECK_FALSE(allows("GET /@*%2F*", "/@scope%2Fname%2Fmore"));
    CHECK(allows("GET /*-*.tgz", "/a-1.tgz"));
    CHECK_FALSE(allows("GET /ab*ba", "/aba"));
    CHECK_FALSE(allows("GET /*20", "/a%20"));
    CHECK(allows("GET /r?s=up&n=*", "/r?n=5&s=%75p"));
    for (const char* other : {"/r", "/r?s=down", "/r?s=up&x"}) CHECK_FALSE(allows("GET /r?s=up", other));
    CHECK_FALSE(allows("GET /r?", "/r?x"));
    CHECK_FALSE(allows("POST /r", "/r"));
    for (const char* bad : {"", "GET", "/a", "get /a", "CONNECT /a", "GET a", "GET https://a/b", "GET /a b",
                            "GET /a/../b", "GET /**/a", "GET /a**", "GET /a/{id}", "GET /%2A"}) {
        CHECK_MESSAGE(!AllowRule::parse(bad), std::string(bad));
    }
}

TEST_CASE("a body is sent as it is judged") {
    const std::string form = "content-type: application/x-www-form-urlencoded\n";
    CHECK(posted("content-type: Application/JSON; charset=utf-7\n", "{}") == "refused");
    CHECK(posted("content-type: application/json\n", R"({ "a": 1.10 })") ==
          R"(application/json { "a": 1.10 })");
    CHECK(posted(form, R"({"n":1,"x":"&n=9&"})") == R"(application/json {"n":1,"x":"&n=9&"})");
    CHECK(posted(form, "a=1") == "application/x-www-form-urlencoded a=1");
    CHECK(posted("content-type: text/plain\n", "{ }") == "text/plain { }");
    CHECK(posted("content-type: application/json\n", R"({"a":1,"a":2})") == "refused");
    CHECK(posted("content-type: application/json\n", R"({"\u005fmethod":"PUT"})") == "refused");
    CHECK(posted(form, "a=1&%5fmethod=PUT") == "refused");
    CHECK(posted(form + "content-encoding: gzip\n", "x") == "refused");
    CHECK(posted("content-type: text/plain,application/json\n", "x") == "refused");
    CHECK(posted("content-type: multipart/form-data; boundary=b\n",
                 "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nPUT\r\n--b--") == "refused");
    for (const char* name :
         {"name='_method'", "name=\".method\"", "\r\n name=_METHOD", "name*=UTF-8''%5Fmethod"}) {
        const std::string part = std::string("--b\r\nContent-Disposition: form-data;") + name + "\r\n\r\nPUT";
        CHECK_MESSAGE(posted("content-type: multipart/form-data; boundary=b\n", part) == "refused", name);
    }
    CHECK(posted("content-type: application/json\n", R"({"a":1,"_METHOD":"PUT"})") == "refused");
    CHECK(posted("content-type: application/json\n", R"({"a":{"_method":"card"}})") != "refused");
}

TEST_CASE("a write is refused for a header that it would lose, and a read is not") {
    const Terms terms{
        {AllowRule::parse("GET /").value(), AllowRule::parse("DELETE /").value()}, {"x-a"}, {"x-b"}};
    const std::string known = "x-a: 1\nx-b: 2\nauthorization: 3\nnpm-command: 4\nif-unmodified-since: 5\n";
    CHECK(json::dump(rebuild("DELETE", "/", known, "", terms).value().headers) ==
          R"({"x-a":"1","if-unmodified-since":"5"})");
    for (const std::string name : {"x-dry-run", "prefer", "if", "content-range", "x-http-method-override"}) {
        CHECK(rebuild("DELETE", "/", known + name + ": 1\n", "", terms).error().header == name);
        CHECK(rebuild("GET", "/", name + ": 1\n", "", terms).value().headers.empty());
    }
}

TEST_CASE("no setting lets an agent log in, or change what was judged") {
    for (const char* name :
         {"authorization", "cookie", "x-api-key", "x_api_key", "x-goog-api-key", "private-token",
          "x-auth-token", "x-amz-security-token", "x-http-method", "x.http.method.override", "x-original-url",
          "x-forwarded-host", "host", "content-length", "transfer-encoding"})
        CHECK_MESSAGE(!why_never_passed(name).empty(), std::string(name));
    for (const char* name : {"x-dry-run", "prefer", "x-author", "x-continuation-token", "x-request-id"})
        CHECK_MESSAGE(why_never_passed(name).empty(), std::string(name));
}

TEST_CASE("a widened range gives the agent what it asked for, with a margin on each side") {
    std::mt19937 random(1);
    for (int round = 0; round < 5000; ++round) {
        const std::uint64_t total = 1 + random() % 3000, one = random() % 3200, other = one + random() % 3200;
        const std::array<std::string, 3> forms{std::to_string(one) + '-' + std::to_string(other),
                                               std::to_string(one) + '-', '-' + std::to_string(one + 1)};
        // The bytes that a server gives, as the first and one past the last.
        const auto served = [total](std::string_view range) {
            const auto first = parse_size(take_until(range, '-')), last = parse_size(range);
            if (!first) return std::pair{total - std::min(total, last.value()), total};
            return std::pair{*first, std::min(total, last.value_or(total) + 1)};
        };
        const std::string& form = forms.at(round % 3);
        const WideRange range = WideRange::parse("bytes=" + form).value();
        const auto [first, end] = served(form);
        const auto [wide_first, wide_end] = served(range.text().substr(6));
        if (wide_first >= total) continue;
        const auto spelled = [total](std::uint64_t from, std::uint64_t to) {
            return "bytes " + std::to_string(from) + '-' + std::to_string(to - 1) + '/' +
                   std::to_string(total);
        };
        const Slice slice = range.slice(spelled(wide_first, wide_end)).value();
        if (first >= total) {
            CHECK((slice.size == 0 && slice.content_range == "bytes */" + std::to_string(total)));
            continue;
        }
        CHECK((wide_first + slice.skipped == first && slice.size == end - first));
        CHECK(slice.content_range == spelled(first, end));
        CHECK((wide_first == 0 || slice.skipped >= WideRange::margin));
        CHECK((wide_end == total || wide_end - end >= WideRange::margin));
    }
    const WideRange middle = WideRange::parse("bytes=1000-1009").value();
    for (const char* narrow :
         {"bytes 1000-1009/9000", "bytes 488-1009/9000", "bytes 9-1/9000", "rows 0-9000/*", ""})
        CHECK_MESSAGE(!middle.slice(narrow), std::string(narrow));
    for (const char* odd : {"bytes=0-1,5-6", "bytes=5-1", "bytes=-", "bytes=-0", "bytes=1", "0-9",
                            "bytes=0-99999999999999999999"})
        CHECK_MESSAGE(!WideRange::parse(odd), std::string(odd));
}

TEST_CASE("a URL belongs to the sinks that it continues") {
    const std::vector sinks{sink_at("a", "https://h.test/api/"), sink_at("b", "https://h.test:443/api/v2"),
                            sink_at("c", "http://files.test")};
    Links links(sinks);
    const auto places = links.places_of("https://H.test/%61pi/v2/x?y");
    REQUIRE(places.size() == 2);
    CHECK((places[0].sink == 1 && places[0].rest == "/x?y" && places[1].sink == 0 &&
           places[1].rest == "/v2/x?y"));

    links.remember_redirect(0, "http://files.test/a%40b?s=x%2Fy+z#part");
    links.remember_redirect(0, "http://files.test/c;d");
    CHECK(links.as_redirected("http://files.test/a@b?s=x/y%20z") == "http://files.test/a%40b?s=x%2Fy+z");
    CHECK(links.as_redirected("http://files.test/c%3Bd") == "http://files.test/c%3Bd");

    const std::string at = "http://127.0.0.1:8400/http/";
    CHECK(links.on_loopback(0, "/api/x?y") == at + "a/x?y");
    CHECK(links.on_loopback(0, "//H.test:443/api/v2") == at + "b");
    CHECK(links.on_loopback(0, "next/") == "next/");
    for (const char* outside :
         {"/apix", "http://h.test/api/x", "http://files.test.evil/", "http://files.test@evil/", "//evil/",
          "/\\evil", "file:///etc/passwd", "http://files.test:81/"}) {
        CHECK_MESSAGE(!links.on_loopback(0, outside), std::string(outside));
    }
}
