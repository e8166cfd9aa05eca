// Whatever an authorization server or a browser says, the lines that come of it are ASCII and forge no
// status.
#include <algorithm>

#include "common/protocol/fetcher.hpp"
#include "gatewayd/fetcher/summary.hpp"
#include "inspector/oauth/fetch.hpp"
#include "inspector/oauth/grant.hpp"
#include "inspector/tools/login/redirect.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_oauth(std::string_view input) {
    namespace oauth = inspector::oauth;
    const std::string lines = fetcher::summarize_challenge(input) + fetcher::summarize_json(input);
    HOLDS(std::ranges::all_of(lines, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
    const oauth::Reply reply(lines);
    HOLDS(reply.status() == 0 && reply.text(fetcher::location).empty());

    std::ignore = oauth::Reply(input).status();
    std::ignore = oauth::query_of(input);
    const auto query = oauth::query_of("/?" + oauth::encode({{"code", std::string(input)}}));
    HOLDS(!query || (query->size() == 1 && query->at("code") == input));
}

Seeds oauth_seeds() {
    return {R"(Basic realm="a\"", Bearer scope="a b", resource_metadata=https://a.example/b)",
            R"({"access_token":"a","expires_in":60,"scopes_supported":["a","b"],"x":{"y":true}})",
            "http://127.0.0.1:1/callback?code=a%2Fb&state=c+d#e", ":status 200\nissuer https://a.example\n"};
}

const Target oauth_target("oauth", check_oauth, oauth_seeds);

}  // namespace
}  // namespace cordon::fuzz
