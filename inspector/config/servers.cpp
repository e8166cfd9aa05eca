// [servers.*]
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "inspector/config/credentials.hpp"
#include "inspector/config/interpreter.hpp"
#include "inspector/config/network.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

void read_user(const Table& table, StdioServer& server) {
    server.uid = server.gid = uids::first_server + static_cast<uid_t>(server.index);
    if (!table.has("user")) return;
    const std::string name = table.text("user");
    uid_t uid = 0;
    const bool numeric = std::from_chars(name.data(), &name[name.size()], uid).ptr == &name[name.size()];
    const passwd* account = numeric ? ::getpwuid(uid) : ::getpwnam(name.c_str());
    if (account == nullptr && !numeric)
        table.fail("user", "no such account; give an existing name, or a uid");
    server.uid = account != nullptr ? account->pw_uid : uid;
    server.gid = account != nullptr ? account->pw_gid : uid;
    if (server.uid == 0 || server.gid == 0 || server.uid == static_cast<uid_t>(-1) ||
        (server.uid >= uids::inspector && server.uid < uids::first_server + max_servers)) {
        table.fail("user", "cannot be root or one of Cordon's own uids; name an unprivileged account");
    }
    if (::geteuid() != 0 && server.uid != ::geteuid()) {
        table.fail("user", "only root can start a server as another user; use sudo, or remove this key");
    }
}

// Canonical, as a server's grants are.
fs::path read_workdir(const Table& table) {
    if (!table.has("workdir")) return table.folder();
    const fs::path named = table.resolve("workdir", table.text("workdir"));
    std::error_code absent;
    if (!fs::is_directory(named, absent))
        table.fail("workdir", named.string() + " is not a folder; create it, or correct the path");
    return fs::canonical(named);
}

// The digest of an interpreter says nothing of the code that it is given. Empty for any other command.
fs::path script_of(const Program& program) {
    if (!is_interpreter(program.command[0])) return {};
    const auto arguments = std::span(program.command).subspan(1);
    const auto first =
        std::ranges::find_if(arguments, [](const std::string& word) { return !word.starts_with('-'); });
    if (first == arguments.end() || (first != arguments.begin() && *std::prev(first) == "-m")) return {};
    std::error_code absent;
    fs::path script = (program.workdir / *first).lexically_normal();
    const bool is_code =
        proc::lists(".py,.js,.mjs,.cjs,.ts,.rb,.pl,.php,.lua,.sh,.jar,.dll", script.extension().string());
    return is_code && fs::is_regular_file(script, absent) ? script : fs::path();
}

// A measured folder is shown to its server, as a measured file is.
void grant_measured_folder(const Table& table, StdioServer& server) {
    std::error_code absent;
    if (!fs::is_directory(server.measure, absent)) return;
    const Grant folder = read_grant(table, "measure", table.text("measure"));
    std::vector<Grant>& grants = server.program.grants;
    for (const Grant& grant : grants) {
        if (grant.writable &&
            (is_within(grant.source, folder.source) || is_within(folder.source, grant.source)))
            table.fail(
                "write",
                "overlaps the measured folder, so the server could change its own code; keep them apart");
    }
    if (std::ranges::count(grants, folder.target, &Grant::target) == 0) grants.push_back(folder);
}

StdioServer read_stdio_server(const Table& table, std::size_t index) {
    StdioServer server{.index = index,
                       .program = read_program(table),
                       .unmeasured = table.flag("unmeasured"),
                       .network = read_host_network(table)};
    server.program.workdir = read_workdir(table);
    if (table.has("measure")) server.measure = table.resolve("measure", table.text("measure"));
    if (!table.has("measure")) server.measure = script_of(server.program);
    for (const std::string_view key : {"read", "write"}) {
        for (const std::string& path : table.texts(key)) {
            Grant grant = read_grant(table, key, path);
            grant.writable = key == "write";
            server.program.grants.push_back(std::move(grant));
        }
    }
    grant_measured_folder(table, server);
    read_user(table, server);
    return server;
}

}  // namespace

void read_servers(const Table& root, Config& config, Pins pins) {
    const Words local{"command", "measure", "sha256", "unmeasured", "read",  "write",
                      "network", "user",    "env",    "workdir",    "stderr"};
    const Words remote{"url", "headers", "ca_file", "proxy", "oauth"};
    Words known{"mcp", "instructions", "include_tools", "exclude_tools", "elicitation"};
    known.insert(known.end(), local.begin(), local.end());
    known.insert(known.end(), remote.begin(), remote.end());

    const Table servers = root.table("servers");
    if (servers.keys().size() > max_servers) servers.fail("", "at most 64 servers are allowed");
    for (const std::string& name : servers.keys()) {
        check_name(servers, name);
        const Table table = servers.table(name);
        table.only(known);
        Server server{.name = name,
                      .era = static_cast<Era>(table.choice("mcp", {"detect", "legacy", "modern"}))};
        for (const std::string_view key : table.has("url") ? local : remote) {
            if (table.has(key))
                table.fail(key, table.has("url") ? "cannot go with url; remove one of them" : "needs url");
        }
        if (table.has("url")) {
            server.endpoint = read_endpoint(table, "url");
            read_oauth(table, name, config, *server.endpoint);
        } else {
            const StdioServer& stdio =
                config.stdio_servers.emplace_back(read_stdio_server(table, config.plan.servers.size()));
            server.destinations = read_destinations(table);
            if (stdio.unmeasured && table.has("sha256"))
                table.fail("unmeasured", "cannot go with sha256; remove one of them");
            if (pins == Pins::required && !stdio.unmeasured && !table.has("sha256")) {
                table.fail("sha256", "missing; run `cordon pin` on this file, or set unmeasured = true");
            }
            if (pins == Pins::required) server.sha256 = read_digest(table, "sha256");
        }
        // Only `pin` uses these two, and a mistake in them should not wait until then.
        for (const char* key : {"include_tools", "exclude_tools"}) std::ignore = table.texts(key);
        server.elicitation = !table.has("elicitation") || table.flag("elicitation");
        server.show_stderr = table.choice("stderr", {"drop", "show"}) == 1;
        if (server.show_stderr && !root.has("stderr"))
            table.fail("stderr", "needs a [stderr] table, with the ceiling of what may be shown");
        if (pins == Pins::required) server.instructions = read_digest(table, "instructions");
        config.plan.servers.push_back(std::move(server));
    }
}

}  // namespace cordon::inspector
