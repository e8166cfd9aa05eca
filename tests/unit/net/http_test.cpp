#include <doctest/doctest.h>

#include "gatewayd/http/links.hpp"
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
    const std::array rules{AllowRule::parse("POST /").value()};
    const auto request = rebuild("POST /\n" + headers, body, rules);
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
                               "/?a=1&%61=2",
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
    CHECK(posted("content-type: Application/JSON; charset=utf-7\n", R"({ "a": 1.10 })") ==
          R"(application/json {"a":1.10})");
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

TEST_CASE("links lead back to the loopback, wherever the stream is cut") {
    const std::vector sinks{sink_at("a", "https://h.test/api/"), sink_at("b", "https://h.test:443/api/v2"),
                            sink_at("c", "http://files.test")};
    const Links links(sinks, sinks[0]);
    const std::string at = "http://127.0.0.1:8400/http/";
    const std::string given = R"(hhttps://h.test/api/x https://h.test/api/v2/y https://h.test/apix )"
                              R"(http:\/\/files.test\/f href="/api/z" href="//else/" https://h.te)";
    const std::string wanted = 'h' + at + "a/x " + at + "b/y https://h.test/apix " +
                               R"(http:\/\/127.0.0.1:8400\/http\/c\/f href=")" + at +
                               R"(a/z" href="//else/" https://h.te)";
    for (std::size_t step = 1; step < 40; ++step) {
        std::string pending;
        std::string out;
        for (std::size_t from = 0; from < given.size(); from += step) {
            pending += given.substr(from, step);
            out += links.rewrite(pending, false);
        }
        CHECK(out + links.rewrite(pending, true) == wanted);
    }

    CHECK(links.location("/api/x?y") == at + "a/x?y");
    CHECK(links.location("//H.test:443/api/v2") == at + "b");
    CHECK(links.location("next/") == "next/");
    for (const char* outside :
         {"/apix", "http://h.test/api/x", "http://files.test.evil/", "http://files.test@evil/", "//evil/",
          "/\\evil", "file:///etc/passwd", "http://files.test:81/"}) {
        CHECK_MESSAGE(!links.location(outside), std::string(outside));
    }
}
