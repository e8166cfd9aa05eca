#include "inspector/tools/login/discovery.hpp"

#include "common/json/json.hpp"
#include "common/protocol/fetcher.hpp"
#include "common/protocol/mcp.hpp"
#include "common/text/failure.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::oauth {
namespace {

std::string without_last_slash(const std::string& text) {
    return text.substr(0, text.find_last_not_of('/') + 1);
}

// Empty for the root.
std::string path_of(const Url& url) {
    return without_last_slash(url.target.substr(0, url.target.find('?')));
}

// The first of these documents that has `member`.
std::optional<Reply> first_with(const Web& web, const std::vector<std::string>& urls,
                                std::string_view member) {
    for (const std::string& url : urls) {
        Reply reply = web.get(url);
        if (reply.succeeded() && !reply.text(member).empty()) return reply;
    }
    return std::nullopt;
}

std::optional<Reply> find_resource(const Web& web, const Reply& challenge) {
    const std::string root = web.home().origin() + "/.well-known/oauth-protected-resource";
    std::vector<std::string> urls;
    if (std::string named = challenge.text(fetcher::challenged_metadata); !named.empty())
        urls.push_back(std::move(named));
    if (!path_of(web.home()).empty()) urls.push_back(root + path_of(web.home()));
    urls.push_back(root);
    return first_with(web, urls, "authorization_servers");
}

// A server that could name another's resource would be handed tokens that are good there.
void check_resource(const Url& home, const std::string& resource) {
    const auto named = parse_url(resource);
    if (named && named->origin() == home.origin() && (path_of(home) + '/').starts_with(path_of(*named) + '/'))
        return;
    refuse("its metadata is for \"{}\", and not for its own URL; if that is its true URL, configure that one",
           resource.substr(0, 200));
}

std::optional<Reply> find_issuer(const Web& web, const std::string& issuer) {
    const Url url = advertised_url(issuer);
    const std::string path = path_of(url);
    std::vector<std::string> urls{url.origin() + "/.well-known/oauth-authorization-server" + path,
                                  url.origin() + "/.well-known/openid-configuration" + path};
    if (!path.empty()) urls.push_back(url.origin() + path + "/.well-known/openid-configuration");
    auto metadata = first_with(web, urls, "token_endpoint");
    if (metadata && without_last_slash(metadata->text("issuer")) != without_last_slash(issuer)) {
        refuse("the metadata of {} says that it is of \"{}\", so it cannot be believed", issuer,
               metadata->text("issuer").substr(0, 200));
    }
    return metadata;
}

}  // namespace

// Some servers greet anyone, and ask for a token only after that.
Reply knock(const Web& web, const std::string& url) {
    const auto post = [&](const char* method, json::Value params) {
        const json::Value message =
            json::Object{{"jsonrpc", "2.0"}, {"id", 1}, {"method", method}, {"params", std::move(params)}};
        return web.fetch({"POST",
                          url,
                          {"Content-Type: application/json", "Accept: application/json, text/event-stream"},
                          json::dump(message)});
    };
    Reply reply =
        post("initialize",
             json::Object{{"protocolVersion", mcp::legacy_versions[0]},
                          {"capabilities", json::Object{}},
                          {"clientInfo", json::Object{{"name", "cordon"}, {"version", CORDON_VERSION}}}});
    if (!reply.succeeded()) return reply;
    Reply second = post("tools/list", json::Object{});
    return second.status() == 401 ? second : reply;
}

std::optional<Discovery> discover(const Web& web, const std::string& url, const Reply& challenge) {
    const std::optional<Reply> resource = find_resource(web, challenge);
    if (resource) check_resource(web.home(), resource->text("resource"));
    // Before the revision of 2025-06-18, a server was its own issuer.
    const std::string issuer = resource ? resource->text("authorization_servers") : web.home().origin();
    std::optional<Reply> metadata = find_issuer(web, issuer);
    if (!metadata && resource) refuse("its authorization server, {}, publishes no metadata", issuer);
    if (!metadata) return std::nullopt;

    Discovery found{std::move(*metadata),
                    resource ? resource->text("resource") : without_last_slash(url.substr(0, url.find('?')))};
    const std::string challenged = challenge.text(fetcher::challenged_scope);
    for (const std::string_view scope : proc::split(challenged, " ")) found.scopes.emplace_back(scope);
    if (found.scopes.empty() && resource) found.scopes = resource->list("scopes_supported");
    return found;
}

}  // namespace cordon::inspector::oauth
