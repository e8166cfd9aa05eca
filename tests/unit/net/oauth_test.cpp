#include <doctest/doctest.h>

#include "common/http/scope.hpp"
#include "gatewayd/fetcher/summary.hpp"

namespace cordon {

TEST_CASE("an address has the scope of its block, up to the block's edges") {
    const auto all_are = [](Scope scope, std::initializer_list<std::string> hosts) {
        for (const std::string& host : hosts) CHECK_MESSAGE((scope_of_host(host) == scope), host);
    };
    all_are(Scope::internet, {"9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.15.255.255",
                              "172.32.0.0", "223.255.255.255", "2001:db8::1", "64:ff9b::cb00:7107"});
    all_are(Scope::intranet,
            {"10.0.0.0", "100.64.0.0", "100.127.255.255", "172.16.0.0", "172.31.255.255", "192.168.0.1",
             "012.1", "fc00::1", "fdff::1", "::ffff:a00:1", "64:ff9b::a00:1"});
    all_are(Scope::loopback, {"127.255.0.1", "127.1", "2130706433", "::1", "localhost.", "a.localhost"});
    all_are(Scope::special, {"0", "169.254.0.1", "224.0.0.1", "255.255.255.255", "::", "fe80::1", "ff02::1",
                             "2002:a00:1::", "::a00:1"});
    CHECK(!scope_of_host("localhost.example"));
}

TEST_CASE("only a Bearer challenge's parameters are taken") {
    using fetcher::summarize_challenge;
    CHECK(summarize_challenge(R"(bearer Scope = "a b",resource_metadata=https://x/?y=z)") ==
          ":scope a b\n:resource_metadata https://x/?y=z\n");
    CHECK(summarize_challenge(R"(Basic scope="a", Bearer realm="\", scope=b", scope=c, DPoP scope=d)") ==
          ":scope c\n");
    CHECK(summarize_challenge(R"(Negotiate YWJj==, Bearer scope="open)") == ":scope open\n");
    CHECK(summarize_challenge("=\"").empty());
}

TEST_CASE("no member of an answer can pass for another line") {
    CHECK(fetcher::summarize_json(R"({"a": "x\n:status 200", ":status": 200, "b c": 1, "d": [1, "e", ["f"]],
                                      "g": {"h": 1}, "i": true, "j": null, "k": "\u001b"})") ==
          "d 1\nd e\ni true\n");
    CHECK(fetcher::summarize_json(R"({"issuer": "a", "issuer": "b"})").empty());
}

}  // namespace cordon
