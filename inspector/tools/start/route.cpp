#include "inspector/tools/start/route.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/http/bundles.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "common/text/url.hpp"
#include "inspector/tools/init/secrets.hpp"

namespace cordon::inspector::start {
namespace {

// Of the two spellings, the one that is set.
std::string spelling_of(const profile::Variables& variables, const std::string& name) {
    return variables[json::fold_case(name)].value.empty() ? name : json::fold_case(name);
}

bool bypasses_proxy(const Address& address, const profile::Variables& variables) {
    if (address.host == "localhost" || address.host.starts_with("127.") || address.host == "::1") return true;
    const std::string list = json::fold_case(variables[spelling_of(variables, "NO_PROXY")].value);
    return std::ranges::any_of(proc::split(list, ", "), [&address](std::string_view entry) {
        if (entry == "*") return true;
        entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
        const std::string suffix = '.' + std::string(entry);
        return ('.' + address.host).ends_with(suffix) || ('.' + address.text()).ends_with(suffix);
    });
}

void add_proxy(json::Value& endpoint, const Url& url, const profile::Variables& variables) {
    const std::string name = spelling_of(variables, url.secure ? "HTTPS_PROXY" : "HTTP_PROXY");
    std::string proxy = variables[name].value;
    if (proxy.empty() || bypasses_proxy(url.address, variables)) return;
    if (!proxy.contains("://")) proxy.insert(0, "http://");
    const std::size_t end_of_scheme = proxy.find("://");
    const std::string scheme = json::fold_case(proxy.substr(0, end_of_scheme));
    proxy.replace(0, end_of_scheme, scheme);
    if (scheme != "http" && scheme != "https")
        reject("{} is no HTTP proxy, and Cordon speaks to no other kind; unset it, or name one", name);
    if (const std::size_t at = proxy.rfind('@'); at != std::string::npos) {
        const std::size_t start = scheme.size() + 3;
        proxy.erase(start, at + 1 - start);
        profile::place(endpoint, {"headers", "Proxy-Authorization"}) = json::Object{
            {"prefix", "Basic "}, {"command", profile::list_of(variables.command_for(name, "basic"))}};
    }
    endpoint.set("proxy", proxy);
}

// Node trusts these beside the host's authorities, whereas `ca_file` is trusted in their place.
fs::path with_system_authorities(const std::string& file) {
    std::optional<std::string> text = read_file(AT_FDCWD, file, http::max_bundle);
    if (!text) reject("NODE_EXTRA_CA_CERTS: cannot read {}: {}; correct it, or unset it", file, last_error());
    const auto* system = std::ranges::find_if(http::system_bundles,
                                              [](const char* path) { return ::access(path, R_OK) == 0; });
    if (system != http::system_bundles.end())
        *text += '\n' + read_file(AT_FDCWD, *system, http::max_bundle).value_or("");
    fs::path bundle = profile::own_folder("XDG_DATA_HOME", ".local/share") / "authorities" /
                      (Sha256().add(fs::absolute(file).string()).hex().substr(0, 16) + ".pem");
    write_own_file(bundle, *text);
    return bundle;
}

}  // namespace

void add_route(json::Value& endpoint, const profile::Variables& variables) {
    const std::optional<Url> url = parse_url(endpoint["url"].string());
    if (!url) return;
    if (endpoint["proxy"].is_null()) add_proxy(endpoint, *url, variables);
    if (!url->secure || !endpoint["ca_file"].is_null()) return;
    if (const std::string extra = variables["NODE_EXTRA_CA_CERTS"].value; !extra.empty()) {
        endpoint.set("ca_file", with_system_authorities(extra).string());
    } else if (const std::string all = variables["SSL_CERT_FILE"].value; !all.empty()) {
        endpoint.set("ca_file", fs::absolute(all).string());
    }
}

void add_headers(json::Value& model, const profile::Variables& variables, const std::string& name) {
    const std::string lines = variables[name].value;
    for (const std::string_view line : proc::split(lines, "\r\n")) {
        const std::size_t colon = line.find(':');
        if (colon == line.npos) reject("{} must have one \"Name: value\" on each line; correct it", name);
        const std::string header(line.substr(0, colon));
        const std::string_view value =
            line.substr(std::min(line.find_first_not_of(' ', colon + 1), line.size()));
        json::Value& entry = profile::place(model, {"headers", header});
        entry = value;
        if (names_a_secret(header) || may_hold_secret(value))
            entry =
                json::Object{{"command", profile::list_of(variables.command_for(name, "header:" + header))}};
    }
}

void write_own_file(const fs::path& path, std::string_view text) {
    if (read_file(AT_FDCWD, path, text.size()) == text) return;
    fs::create_directories(path.parent_path());
    const std::string draft = fmt::format("{}.{}", path.string(), ::getpid());
    const Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644));
    if (!file || !write_all(file.get(), text) || ::rename(draft.c_str(), path.c_str()) != 0)
        reject("cannot write {}: {}; set XDG_DATA_HOME to a folder of yours", path.string(), last_error());
}

}  // namespace cordon::inspector::start
