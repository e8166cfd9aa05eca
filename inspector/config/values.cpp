// Values that several sections have.
#include <algorithm>
#include <cstdlib>

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "inspector/config/credentials.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/host/environment.hpp"

namespace cordon::inspector {
namespace {

constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

std::string read_url(const Table& table, std::string_view key) {
    std::string url = table.text(key);
    const std::size_t start = url.starts_with("https://") ? 8 : url.starts_with("http://") ? 7 : url.size();
    const std::string_view authority =
        std::string_view(url).substr(start, url.find_first_of("/?", start) - start);
    if (authority.empty() ||
        std::ranges::any_of(url, [](char c) { return c <= ' ' || c > '~' || c == '#'; })) {
        table.fail(key, "must be an http:// or https:// URL without spaces or a fragment");
    }
    if (authority.contains('@'))
        table.fail(key, "a URL is logged, so it cannot hold a password; use `headers`");
    return url;
}

}  // namespace

void check_name(const Table& table, const std::string& name) {
    if (name.empty() || name.size() > 128 || name.find_first_not_of(name_characters) != name.npos) {
        table.fail(name, "a name is 1 to 128 letters, digits, \"_\", \".\" or \"-\"");
    }
}

std::string read_digest(const Table& table, std::string_view key) {
    std::string digest = json::fold_case(table.text(key));
    if (digest.starts_with("sha256:")) digest.erase(0, 7);
    if (table.has(key) &&
        (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != digest.npos)) {
        table.fail(key, "must be 64 hex digits; `cordon pin` writes it");
    }
    return digest;
}

Secret read_secret_source(const Table& table, const std::string& lead) {
    const std::string file_key = lead + "file", env_key = lead + "env", command_key = lead + "command";
    for (const std::string& other : {file_key, env_key}) {
        if (table.has(command_key) && table.has(other))
            table.fail(command_key, fmt::format("give this or {}, not both", other));
    }
    if (table.has(command_key)) return read_secret_command(table, command_key, lead + "refresh");
    if (table.has(lead + "refresh"))
        table.fail(lead + "refresh", fmt::format("needs {}; a file is read again by itself", command_key));
    if (table.has(file_key) && table.has(env_key))
        table.fail(env_key, fmt::format("give this or {}, not both", file_key));
    if (table.has(file_key))
        return {.file = table.resolve(file_key, table.text(file_key)), .origin = table.origin(file_key)};
    const std::string variable = table.text(env_key);
    // People paste the secret itself here, so it is not repeated.
    if (table.has(env_key) &&
        (variable.empty() || variable.find_first_not_of(name_characters.substr(0, 63)) != variable.npos)) {
        table.fail(env_key, "must be the name of an environment variable, not its value");
    }
    return {.variable = variable, .origin = table.origin(env_key)};
}

Variable read_variable(const Table& table, const std::string& key) {
    if (!table.is_table(key)) return {.text = table.text(key)};
    const Table source = table.table(key);
    source.only({"file", "env", "command", "refresh", "prefix", "default"});
    if (!source.has("env") && !source.has("command")) source.require("file", "\"./secret.txt\"");
    const Secret secret = read_secret_source(source, "");
    if (source.has("default")) {
        if (!source.has("env"))
            source.fail("default", "needs env; a file that is missing is always an error");
        const std::string fallback = source.text("default");
        if (environment_value(secret.variable).empty()) return {.text = source.text("prefix") + fallback};
    }
    return {source.text("prefix"), secret};
}

Program read_program(const Table& table) {
    table.require("command", R"(["/usr/bin/python3", "main.py"])");
    Program program{.command = table.texts("command")};
    if (program.command.empty() || program.command[0].empty()) table.fail("command", "must name a program");
    const Table env = table.table("env");
    for (const std::string& name : env.keys()) {
        if (name.empty() || name.contains('=')) env.fail(name, "is not a valid variable name");
        program.env[name] = read_variable(env, name);
        if (env.is_table(name) && env.table(name).has("refresh"))
            env.fail(name, "a program's variables are set once, at its start; remove refresh");
    }
    program.env.try_emplace("PATH", Variable{default_path});
    program.env.try_emplace("HOME", Variable{sandbox_home});
    return program;
}

Grant read_grant(const Table& table, std::string_view key, const std::string& path) {
    const fs::path named = table.resolve(key, path);
    std::error_code error;
    const fs::path source = fs::canonical(named, error);
    if (error)
        table.fail(key,
                   fmt::format("{}: {}; create it, or correct the path", named.string(), error.message()));
    if (!fs::is_directory(source) && !fs::is_regular_file(source)) {
        table.fail(key, fmt::format("{} is a socket, pipe or device; only files and folders can be shown",
                                    named.string()));
    }
    if (source == "/" || is_within(source, "/proc") || is_within(source, "/sys") ||
        (is_within(source, "/dev") && !is_within(source, "/dev/shm"))) {
        table.fail(key,
                   fmt::format("{} cannot be shown to a sandbox; name a narrower folder", source.string()));
    }
    return {.source = source, .target = named, .origin = table.origin(key)};
}

Endpoint read_endpoint(const Table& table, std::string_view url_key) {
    table.require(url_key, "\"https://…\"");
    Endpoint endpoint{.url = read_url(table, url_key)};
    if (table.has("proxy")) endpoint.proxy = read_url(table, "proxy");
    if (table.has("ca_file")) endpoint.ca_file = table.resolve("ca_file", table.text("ca_file"));
    const Table headers = table.table("headers");
    for (const std::string& name : headers.keys()) {
        check_name(headers, name);
        const std::string folded = json::fold_case(name);
        const Words ours{"host",           "accept",       "connection",
                         "content-length", "content-type", "transfer-encoding"};
        if (std::ranges::count(ours, folded) != 0 || folded.starts_with("mcp-"))
            headers.fail(name, "is set by Cordon; remove it");
        Variable value = read_variable(headers, name);
        if (std::ranges::any_of(value.text, [](char c) { return c < ' ' || c > '~'; })) {
            headers.fail(name, "must be one line of ASCII");
        }
        endpoint.headers.push_back({name, std::move(value.text), std::move(value.secret)});
    }
    return endpoint;
}

}  // namespace cordon::inspector
