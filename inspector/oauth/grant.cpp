#include "inspector/oauth/grant.hpp"

#include <sodium.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "common/text/secret.hpp"

namespace cordon::inspector::oauth {
namespace {

// A token is replaced this long before its end, or halfway through a shorter life.
constexpr std::int64_t margin_ms = 60'000;

std::string escaped(std::string_view text) {
    std::string out;
    for (const unsigned char c : text) {
        const bool plain = std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
        out += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
    }
    return out;
}

// Servers write it as a number or as text, and some with a fraction. 0 if it is missing.
std::int64_t lifetime_ms(const Reply& reply) {
    const std::string digits = reply.text("expires_in");
    std::uint32_t seconds = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), seconds);
    return std::int64_t{seconds} * 1000;
}

}  // namespace

std::string encode(const Form& form) {
    std::string text;
    for (const auto& [name, value] : form) {
        if (!value.empty()) text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, escaped(value));
    }
    return text;
}

std::string base64(std::string_view bytes, int variant) {
    std::string text(sodium_base64_encoded_len(bytes.size(), variant), '\0');
    sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                      bytes.size(), variant);
    text.pop_back();  // Its NUL.
    return text;
}

Reply post_as_client(const Web& web, const Login& login, const std::string& url, Form form) {
    Request request{
        "POST", url, {"Content-Type: application/x-www-form-urlencoded", "Accept: application/json"}};
    if (login.client_authentication == "client_secret_basic") {
        const std::string pair = escaped(login.client_id) + ':' + escaped(login.client_secret);
        request.headers.push_back("Authorization: Basic " + base64(pair, sodium_base64_VARIANT_ORIGINAL));
    } else {
        form.emplace_back("client_id", login.client_id);
        if (login.client_authentication != "none") form.emplace_back("client_secret", login.client_secret);
    }
    request.body = encode(form);
    return web.fetch(request);
}

Reply ask_for_tokens(const Web& web, Login& login, Form grant) {
    grant.emplace_back("resource", login.resource);
    const std::int64_t asked = wall_clock();
    Reply reply = post_as_client(web, login, login.token_endpoint, std::move(grant));
    // Some servers send an error with status 200.
    if (!reply.succeeded() || !reply.text("error").empty()) return reply;
    const std::string token = reply.text("access_token");
    if (token.empty() || token.size() > max_secret || token.contains(' '))
        refuse("the authorization server's answer has no access token of at most 16 KiB");
    if (json::fold_case(reply.text("token_type")) == "dpop")
        refuse("the authorization server gives DPoP tokens, and Cordon takes only bearer tokens");
    login.access_token = token;
    // A server that does not rotate the refresh token need not repeat it.
    if (std::string next = reply.text("refresh_token"); !next.empty()) login.refresh_token = std::move(next);
    if (std::string scope = reply.text("scope"); !scope.empty()) login.scope = std::move(scope);
    const std::int64_t lifetime = lifetime_ms(reply);
    login.expires = lifetime == 0 ? 0 : asked + lifetime;
    login.due = lifetime == 0 ? 0 : login.expires - std::min(margin_ms, lifetime / 2);
    return reply;
}

void refresh(const Endpoint& endpoint, Login& login) {
    const Reply reply =
        ask_for_tokens(Web(endpoint, login.server_scope), login,
                       {{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}});
    const std::string error = reply.text("error");
    if (reply.succeeded() && error.empty()) return;
    const bool for_good =
        error == "invalid_grant" || error == "invalid_client" || error == "unauthorized_client";
    if (!for_good || reply.status() >= 500) {
        refuse("its authorization server answered with HTTP status {}; if that lasts, run {}", reply.status(),
               login_command(endpoint));
    }
    login.refresh_token.clear();
}

}  // namespace cordon::inspector::oauth
