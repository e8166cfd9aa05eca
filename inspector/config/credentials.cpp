#include "inspector/config/credentials.hpp"

#include <algorithm>

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "common/text/url.hpp"
#include "inspector/config/secret_command.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {
namespace {

// Clouds' tools hand out a cached token for as long as it has about four minutes left.
constexpr Millis default_refresh{180'000};
constexpr Millis least_refresh{100};
constexpr int max_links = 40;

bool is_one_word(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

void read_client(const Table& table, OAuth& oauth) {
    table.only({"client_id", "client_secret", "scopes", "redirect_uri"});
    oauth.client_id = table.text("client_id");
    if (table.has("client_id") && !is_one_word(oauth.client_id))
        table.fail("client_id", "must be one word of ASCII");
    if (table.has("client_secret")) {
        table.require("client_id", "\"…\"");
        oauth.client_secret = read_variable(table, "client_secret").secret;
        if (!oauth.client_secret.given())
            table.fail("client_secret", "must be { file = … }, { env = … } or { command = […] }");
    }
    oauth.scopes = table.texts("scopes");
    if (!std::ranges::all_of(oauth.scopes, is_one_word))
        table.fail("scopes", R"(each is one word, as in ["read", "write"])");
    oauth.redirect_uri = table.text("redirect_uri");
    const Url url = parse_url(oauth.redirect_uri).value_or(Url{});
    const bool local = !url.secure && (url.address.host == "localhost" || url.address.host == "127.0.0.1");
    if (table.has("redirect_uri") && (!local || !is_one_word(oauth.redirect_uri)))
        table.fail("redirect_uri", "must be at http://127.0.0.1 or http://localhost, with a port");
}

// Whether opening the path looks up any name inside the folder, be it a link that leads out again.
bool leads_through(const fs::path& path, const fs::path& folder, int& links) {
    std::error_code unreadable;
    fs::path reached;
    for (const fs::path& part : path) {
        const fs::path next = (reached / part).lexically_normal();
        if (is_within(next, folder)) return true;
        const fs::path target = fs::read_symlink(next, unreadable);
        if (!target.empty()) ++links;
        if (!target.empty() && links <= max_links && leads_through(reached / target, folder, links))
            return true;
        reached = fs::weakly_canonical(next, unreadable);
    }
    return false;
}

void check_source(const Config& config, const Secret& secret) {
    std::vector<fs::path> files = files_of_command(secret);
    if (!secret.file.empty()) files.emplace_back(secret.file);
    for (const StdioServer& server : config.stdio_servers) {
        for (const Grant& grant : server.program.grants) {
            for (const fs::path& file : files) {
                if (int links = 0; !grant.writable || !leads_through(file, grant.source, links)) continue;
                reject("{}: server {} could replace {}, on which the secret at {} depends; keep them apart",
                       grant.origin, config.plan.servers[server.index].name, file.string(), secret.origin);
            }
        }
    }
}

// A run with another --state-dir must not show the usual folder's logins either.
std::vector<fs::path> folders_of_logins(const fs::path& state) {
    std::error_code absent;
    std::vector<fs::path> folders{fs::weakly_canonical(state / logins_name, absent)};
    try {
        if (fs::path usual = fs::canonical(state_folder("") / logins_name, absent); !absent)
            folders.push_back(std::move(usual));
    } catch (const Failure&) {
        return folders;  // Without HOME there is no usual folder.
    }
    return folders;
}

void check_logins_hidden(const Config& config, const fs::path& logins) {
    // A workspace around them may exclude them.
    check_not_shown(config.workspace, logins, "the stored logins");
    for (const Grant& grant : all_grants(config)) {
        if (is_within(grant.source, logins) || is_within(logins, grant.source))
            reject("{}: {} would show the stored logins; remove it", grant.origin, grant.source.string());
    }
}

}  // namespace

Secret read_secret_command(const Table& table, std::string_view command_key, std::string_view refresh_key) {
    Secret secret{.origin = table.origin(command_key),
                  .command = table.texts(command_key),
                  .folder = table.folder(),
                  .refresh = table.duration(refresh_key, default_refresh)};
    if (secret.command.empty() || secret.command[0].empty()) table.fail(command_key, "must name a program");
    if (secret.command[0].contains('/')) secret.command[0] = table.resolve(command_key, secret.command[0]);
    if (secret.refresh < least_refresh) table.fail(refresh_key, "must be 100ms or more");
    return secret;
}

void read_oauth(const Table& server, const std::string& name, const Config& config, Endpoint& endpoint) {
    if (!server.is_table("oauth") && !server.flag("oauth")) return;
    endpoint.oauth = OAuth{.server = name, .config = config.file};
    if (server.is_table("oauth")) read_client(server.table("oauth"), *endpoint.oauth);
    for (const SecretHeader& header : endpoint.headers) {
        if (json::fold_case(header.name) == "authorization")
            server.fail("oauth", "cannot go with an Authorization header; remove one of them");
    }
}

void check_credentials(const Config& config, const fs::path& state) {
    for (const Endpoint* endpoint : config.plan.endpoints()) {
        for (const SecretHeader& header : endpoint->headers) check_source(config, header.value);
        if (endpoint->oauth) check_source(config, endpoint->oauth->client_secret);
    }
    for (const fs::path& logins : folders_of_logins(state)) check_logins_hidden(config, logins);
    for (const StdioServer& server : config.stdio_servers) {
        for (const auto& [name, value] : server.program.env) check_source(config, value.secret);
    }
}

}  // namespace cordon::inspector
