// cordon login and cordon logout. They have the operator's powers, and meet no run's data.
#include "inspector/tools/login/login.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>
#include <sys/prctl.h>

#include "common/json/json.hpp"
#include "inspector/config/config.hpp"
#include "inspector/console.hpp"
#include "inspector/keeper/command.hpp"
#include "inspector/oauth/grant.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/tools/login/discovery.hpp"
#include "inspector/tools/login/redirect.hpp"

namespace cordon::inspector {
namespace {

using oauth::Login;
using oauth::Reply;
using oauth::Web;

constexpr int url_safe = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

Endpoint find_server(const Config& config, const std::string& name) {
    Words names;
    for (const Server& server : config.plan.servers) {
        names.emplace_back(server.name);
        if (server.name != name) continue;
        if (server.endpoint) return *server.endpoint;
        reject("server {} is a local program, and only one with a url has a login", name);
    }
    reject("{} has no server \"{}\"; {}", config.file.string(), name,
           names.empty() ? "add one" : suggest(name, names));
}

std::string random_word() {
    if (sodium_init() < 0) refuse("cannot get random bytes");
    std::string bytes(32, '\0');
    randombytes_buf(bytes.data(), bytes.size());
    return oauth::base64(bytes, url_safe);
}

std::string challenge_for(const std::string& verifier) {
    std::string digest(crypto_hash_sha256_BYTES, '\0');
    crypto_hash_sha256(reinterpret_cast<unsigned char*>(digest.data()),
                       reinterpret_cast<const unsigned char*>(verifier.data()), verifier.size());
    return oauth::base64(digest, url_safe);
}

// The server's own words are shown, since no data has reached it from here.
std::string in_its_words(const std::string& error, const std::string& description) {
    return visible(error.substr(0, 100) + (description.empty() ? "" : ": " + description.substr(0, 300)));
}

std::string explain(const Reply& reply) {
    const std::string words = in_its_words(reply.text("error"), reply.text("error_description"));
    return fmt::format("HTTP status {}{}{}", reply.status(), words.empty() ? "" : ", ", words);
}

std::string way_to_send_a_secret(const Reply& metadata) {
    constexpr std::string_view methods = "token_endpoint_auth_methods_supported";
    const bool only_post =
        metadata.lists(methods, "client_secret_post") && !metadata.lists(methods, "client_secret_basic");
    return only_post ? "client_secret_post" : "client_secret_basic";
}

// Each login registers anew, so no client's credentials can reach another issuer than their own.
void register_client(const Web& web, const Reply& metadata, const std::string& redirect_uri, Login& login) {
    constexpr std::string_view by_hand =
        "register an application with it, and give its client_id and redirect_uri under `oauth`";
    const std::string url = metadata.text("registration_endpoint");
    if (url.empty()) refuse("{} lets no client register itself; {}", login.issuer, by_hand);
    const auto methods = metadata.list("token_endpoint_auth_methods_supported");
    const bool secretless = methods.empty() || std::ranges::count(methods, "none") != 0;
    const json::Value client =
        json::Object{{"client_name", "Cordon"},
                     {"application_type", "native"},
                     {"redirect_uris", json::Array{redirect_uri}},
                     {"grant_types", json::Array{"authorization_code", "refresh_token"}},
                     {"response_types", json::Array{"code"}},
                     {"token_endpoint_auth_method", secretless ? "none" : way_to_send_a_secret(metadata)}};
    const Reply reply = web.fetch(
        {"POST", url, {"Content-Type: application/json", "Accept: application/json"}, json::dump(client)});
    if (!reply.succeeded() || reply.text("client_id").empty())
        refuse("{} did not register Cordon ({}); {}", login.issuer, explain(reply), by_hand);
    login.client_id = reply.text("client_id");
    login.client_secret = reply.text("client_secret");
    login.client_authentication = reply.text("token_endpoint_auth_method");
}

void identify_client(const Web& web, const OAuth& given, const Reply& metadata,
                     const std::string& redirect_uri, Login& login) {
    login.client_id = given.client_id;
    if (given.client_secret.given()) login.client_secret = obtain_secret(given.client_secret);
    if (login.client_id.empty()) register_client(web, metadata, redirect_uri, login);
    if (login.client_authentication.empty()) login.client_authentication = way_to_send_a_secret(metadata);
    if (login.client_secret.empty()) login.client_authentication = "none";
}

// Every address is judged before a person is sent anywhere.
Login begin_login(const Web& web, const oauth::Discovery& found, std::vector<std::string> scopes) {
    const Reply& metadata = found.metadata;
    Login login{.server_scope = web.server_scope(),
                .issuer = metadata.text("issuer"),
                .token_endpoint = metadata.text("token_endpoint"),
                .revocation_endpoint = metadata.text("revocation_endpoint"),
                .resource = found.resource};
    if (!metadata.lists("code_challenge_methods_supported", "S256"))
        refuse("{} does not offer PKCE with S256, without which a login can be stolen", login.issuer);
    web.check(metadata.text("authorization_endpoint"));
    web.check(login.token_endpoint);

    if (scopes.empty()) scopes = found.scopes;
    // Alone it would take the place of the scopes that the server gives by default.
    if (!scopes.empty() && metadata.lists("scopes_supported", "offline_access") &&
        std::ranges::count(scopes, "offline_access") == 0)
        scopes.emplace_back("offline_access");
    login.scope = fmt::format("{}", fmt::join(scopes, " "));
    return login;
}

// Sends the operator to the authorization server, and returns the code that comes back.
std::string authorize(const Reply& metadata, const Login& login, const oauth::Redirect& redirect,
                      const std::string& verifier) {
    const std::string state = random_word();
    std::string link = metadata.text("authorization_endpoint");
    link += link.contains('?') ? '&' : '?';
    link += oauth::encode({{"response_type", "code"},
                           {"client_id", login.client_id},
                           {"redirect_uri", redirect.uri()},
                           {"state", state},
                           {"code_challenge", challenge_for(verifier)},
                           {"code_challenge_method", "S256"},
                           {"scope", login.scope},
                           // OpenID Connect ignores offline_access without this.
                           {"prompt", login.scope.contains("offline_access") ? "consent" : ""},
                           {"resource", login.resource}});
    say("Open this link to log in:\n\n  {}\n\nA browser on another machine ends at a page that does not "
        "load. "
        "Paste that page's address here.",
        link);
    oauth::open_in_browser(link);

    oauth::Query answer = redirect.await(state);
    // Otherwise one authorization server could pass the operator on to another, and be given that one's code.
    const bool named =
        answer.contains("iss") || metadata.text("authorization_response_iss_parameter_supported") == "true";
    if (named && answer["iss"] != login.issuer)
        refuse("the browser's answer does not name {} as its issuer, so it was not used", login.issuer);
    if (answer["code"].empty())
        refuse("the login was not granted ({})", in_its_words(answer["error"], answer["error_description"]));
    return answer["code"];
}

Login log_in(const Endpoint& endpoint) {
    const Web web(endpoint);
    const Reply challenge = oauth::knock(web, endpoint.url);
    const auto found = oauth::discover(web, endpoint.url, challenge);
    if (!found && challenge.succeeded()) refuse("it asks for no login; remove `oauth`");
    if (!found) {
        refuse(
            "it answers with HTTP status {}, and publishes no metadata for OAuth; {}", challenge.status(),
            challenge.status() == 401 ? "give it a key in `headers`, in place of `oauth`" : "check its url");
    }
    Login login = begin_login(web, *found, endpoint.oauth->scopes);
    const oauth::Redirect redirect(endpoint.oauth->redirect_uri);
    identify_client(web, *endpoint.oauth, found->metadata, redirect.uri(), login);

    const std::string verifier = random_word();
    const std::string code = authorize(found->metadata, login, redirect, verifier);
    const Reply reply = oauth::ask_for_tokens(web, login,
                                              {{"grant_type", "authorization_code"},
                                               {"code", code},
                                               {"code_verifier", verifier},
                                               {"redirect_uri", redirect.uri()}});
    if (login.access_token.empty()) refuse("{} gave no token ({})", login.issuer, explain(reply));
    return login;
}

void revoke(const Endpoint& configured, const Login& login) {
    const Endpoint endpoint = with_secrets(configured);
    const Web web(endpoint, login.server_scope);
    for (const auto& [kind, token] :
         {std::pair{"refresh_token", login.refresh_token}, {"access_token", login.access_token}}) {
        if (token.empty()) continue;
        const Reply reply = oauth::post_as_client(web, login, login.revocation_endpoint,
                                                  {{"token", token}, {"token_type_hint", kind}});
        // Many servers cannot revoke an access token, which soon ends by itself.
        if (!reply.succeeded() && reply.text("error") != "unsupported_token_type")
            refuse("HTTP status {}", reply.status());
    }
}

}  // namespace

int login_command(const Options& options, const std::string& server) {
    must(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "protect this process's memory");
    const Endpoint configured = find_server(load_config(options.config, Pins::optional), server);
    if (!configured.oauth) reject("add oauth = true under [servers.{}], then run this again", server);
    const Endpoint endpoint = with_secrets(configured);
    const oauth::Store store(state_folder(options.state), endpoint);
    std::ignore = store.lock();  // A folder that cannot be written must show before a person has logged in.
    try {
        const Login login = log_in(endpoint);
        store.write(store.lock(), login);
        say("Logged in to {}{}{}.", server, login.scope.empty() ? "" : ", with the scopes ", login.scope);
        if (login.refresh_token.empty() && login.expires != 0) {
            complain(fmt::format("warning: the server gave no refresh token, so the login ends in {} minutes",
                                 (login.expires - oauth::wall_clock() + 30'000) / 60'000));
        }
    } catch (Failure& failure) {
        failure.message = fmt::format("server {}: {}", server, failure.message);
        throw;
    }
    return 0;
}

int logout_command(const Options& options, const std::string& server) {
    must(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "protect this process's memory");
    Endpoint endpoint = find_server(load_config(options.config, Pins::optional), server);
    if (!endpoint.oauth) endpoint.oauth = OAuth{.server = server};  // The key may be gone already.
    const oauth::Store store(state_folder(options.state), endpoint);
    std::optional<Login> login;
    {
        const oauth::Store::Lock lock = store.lock();
        login = store.read_if_sound();
        say("{} {}.", store.remove(lock) ? "Logged out of" : "There was no login to", server);
    }
    try {
        if (login && !login->revocation_endpoint.empty()) revoke(endpoint, *login);
    } catch (const Failure& failure) {
        complain(fmt::format("warning: the tokens are deleted, but {} did not revoke them: {}", login->issuer,
                             failure.message));
    }
    return 0;
}

}  // namespace cordon::inspector
