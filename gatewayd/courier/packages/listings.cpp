#include "gatewayd/courier/packages/listings.hpp"

#include <filesystem>

#include "common/files/tree.hpp"
#include "common/http/target.hpp"
#include "common/json/json.hpp"
#include "common/json/outline.hpp"
#include "common/text/url.hpp"

namespace cordon::packages {
namespace {

std::string replaced(std::string_view text, std::string_view marker, std::string_view value) {
    std::string result;
    for (std::size_t at = text.find(marker); at != text.npos; at = text.find(marker)) {
        result.append(text.substr(0, at)).append(value);
        text.remove_prefix(at + marker.size());
    }
    return result.append(text);
}

void read_npm_needs(const json::Node& needs, Leads& leads) {
    for (json::Node each = needs.is_object() ? needs.first() : json::Node(); each; each = each.next()) {
        // An alias is "npm:NAME@RANGE", where the name may start with "@" too.
        const std::string range = each.string();
        leads.add_name(range.starts_with("npm:") ? range.substr(4, range.find('@', 5) - 4) : each.key());
    }
}

std::string crate_url(std::string url, const std::string& name, const std::string& version,
                      const std::string& checksum) {
    if (!url.contains('{')) return url + '/' + name + '/' + version + "/download";
    std::string prefix = std::to_string(name.size());
    if (name.size() == 3) prefix += '/' + name.substr(0, 1);
    if (name.size() > 3) prefix = name.substr(0, 2) + '/' + name.substr(2, 2);
    url = replaced(replaced(url, "{crate}", name), "{version}", version);
    url = replaced(replaced(url, "{prefix}", prefix), "{lowerprefix}", ascii_lower(prefix));
    return replaced(url, "{sha256-checksum}", checksum);
}

}  // namespace

std::string resolved(std::string_view url, std::string_view reference) {
    reference = reference.substr(0, reference.find('#'));
    const auto base = parse_url(url.substr(0, url.find('?')));
    if (!base || parse_url(reference)) return std::string(reference);
    if (reference.starts_with("//")) return (base->secure ? "https:" : "http:") + std::string(reference);
    const std::string_view path = reference.substr(0, reference.find('?'));
    const auto whole = std::filesystem::path(base->target).remove_filename() / path;
    return base->origin() + whole.lexically_normal().string() + std::string(reference.substr(path.size()));
}

void read_npm_listing(std::string_view text, Leads& leads) {
    std::string mended;
    auto document = json::outline(text);
    // Descriptions that were cut in the middle of a character are common.
    if (!document) document = json::outline(mended = json::mended(text));
    if (!document) return;
    const json::Node listing(*document), versions = listing["versions"];
    const std::string name = listing["name"].string();
    for (json::Node each = versions.is_object() ? versions.first() : json::Node(); each; each = each.next()) {
        // A client may put its own registry in place of the host that the listing names.
        leads.add_version(name, each.key());
        leads.add_url(each["dist"]["tarball"].string());
        for (const char* kind : {"dependencies", "optionalDependencies", "peerDependencies"})
            read_npm_needs(each[kind], leads);
    }
}

void read_python_listing(std::string_view url, std::string_view html, Leads& leads) {
    constexpr std::string_view attribute = "href=";
    for (std::size_t at = html.find(attribute); at != html.npos; at = html.find(attribute)) {
        html.remove_prefix(at + attribute.size());
        if (!html.starts_with('"') && !html.starts_with('\'')) continue;
        const char quote = html[0];
        html.remove_prefix(1);
        const std::string_view written = http::take_until(html, quote);
        if (written.size() > http::max_target) continue;
        const std::string link = resolved(url, replaced(replaced(written, "&#43;", "+"), "&amp;", "&"));
        leads.add_url(link);
        leads.add_url(link + ".metadata");  // PEP 658
    }
}

void read_cargo_listing(std::string_view text, const std::string& download, Leads& leads) {
    while (!text.empty()) {
        const auto document = json::outline(http::take_until(text, '\n'));
        if (!document) continue;
        const json::Node entry(*document);
        const std::string name = entry["name"].string(), version = entry["vers"].string();
        leads.add_version(name, version);
        leads.add_url(crate_url(download, name, version, entry["cksum"].string()));
        for (json::Node each = entry["deps"].first(); each; each = each.next()) {
            if (each["kind"].string() == "dev") continue;
            leads.add_name(each[each["package"].is_string() ? "package" : "name"].string());
        }
    }
}

void read_go_reply(std::string_view path, std::string_view text, Leads& leads) {
    const std::size_t split = path.rfind("/@");
    if (split == path.npos || split == 0) return;
    const std::string_view module = path.substr(1, split - 1), asked = path.substr(split);
    leads.add_name(module);
    for (std::size_t end = module.find('/'); end != module.npos; end = module.find('/', end + 1))
        leads.add_path(std::string(path.substr(0, end + 1)).append(asked));
    if (text.empty()) return;

    if (asked == "/@v/list") {
        while (!text.empty()) {
            std::string_view line = http::take_until(text, '\n');
            leads.add_version(module, bare(http::take_until(line, ' ')));
        }
    } else if (asked.ends_with(".mod")) {
        leads.add_version(module, last_name(asked.substr(0, asked.rfind('.'))));
        read_go_modules(text, leads);
    } else if (const auto document = json::outline(text)) {
        leads.add_version(module, json::Node(*document)["Version"].string());
    }
}

}  // namespace cordon::packages
