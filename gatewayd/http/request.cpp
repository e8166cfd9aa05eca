#include "gatewayd/http/request.hpp"

#include <algorithm>

#include "common/http/headers.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::http {
namespace {

using std::unexpected;

constexpr std::size_t max_header_value = 1024;
constexpr std::size_t max_left_out = 16;
constexpr std::string_view form_type = "application/x-www-form-urlencoded";

std::expected<json::Value, Flaw> pick_headers(std::string_view method, std::string_view lines,
                                              const Terms& terms, std::vector<std::string>& left_out) {
    const bool writes = method != "GET" && method != "HEAD" && method != "OPTIONS";
    json::Value headers = json::Object{};
    while (!lines.empty()) {
        std::string_view value = take_until(lines, '\n');
        const std::string name(take_until(value, ':'));
        // The courier adds the operator's headers, and the agent may not second them.
        if (std::ranges::count(terms.fixed, name) != 0) continue;
        const Fate fate = MUTATED(http_headers) ? Fate::passed : fate_of(name, terms.passed);
        if (fate == Fate::unknown && writes)
            return unexpected(Flaw{"a write that would lose a header", name});
        if (fate == Fate::unknown && left_out.size() < max_left_out) left_out.push_back(name);
        if (fate != Fate::passed) continue;
        if (value.starts_with(' ')) value.remove_prefix(1);
        const bool printable = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
        if (!printable || value.size() > max_header_value)
            return unexpected(Flaw{"a header that is not short ASCII"});
        headers.set(name, value);
    }
    return headers;
}

bool form_overrides_method(std::string_view form) {
    while (!form.empty()) {
        // Some servers also split at a semicolon.
        std::string_view field = form.substr(0, form.find_first_of("&;"));
        form.remove_prefix(std::min(field.size() + 1, form.size()));
        if (overrides_method(decode_field(take_until(field, '=')).value_or(""))) return true;
    }
    return false;
}

// The part's header that starts the text, with the lines that continue it.
std::string take_header(std::string_view& parts) {
    std::string header(take_until(parts, '\n'));
    while (parts.starts_with(' ') || parts.starts_with('\t')) header += take_until(parts, '\n');
    return json::fold_case(header);
}

// Servers read a part's name in many ways, so each parameter that could be one is tried without its quoting.
bool parts_override_method(std::string_view parts) {
    while (!parts.empty()) {
        std::string header = take_header(parts);
        if (!header.starts_with("content-disposition")) continue;
        std::erase_if(header, [](char c) { return std::string_view("\"'\\ \t\r").contains(c); });
        for (std::string_view parameters = header; !parameters.empty();) {
            std::string_view value = take_until(parameters, ';');
            const std::string_view name = take_until(value, '=');
            if (name.starts_with("name*")) return true;
            if (name.ends_with("name") && name != "filename" && overrides_method(value)) return true;
        }
    }
    return false;
}

// Whether the parameters of a JSON type could make a server read the body otherwise than Cedar does.
bool changes_reading(std::string declared, std::string_view body) {
    const bool is_ascii = std::ranges::all_of(body, [](unsigned char c) { return c < 0x80; });
    std::erase_if(declared, [](char c) { return c == '"' || c == '\\' || c == ' '; });
    for (std::string_view rest = declared; !rest.empty();) {
        const std::string_view part = take_until(rest, ';');
        // Some servers search the whole header for a form's type.
        if (part.contains("urlencoded") || part.contains("multipart")) return true;
        const bool is_utf8 = part == "charset=utf-8" || part == "charset=utf8";
        const bool extends_ascii = part == "charset=us-ascii" || part == "charset=iso-8859-1";
        if (part.contains("charset") && !is_utf8 && !(is_ascii && extends_ascii)) return true;
    }
    return false;
}

// A body is sent byte for byte, since it may be a file, or be covered by a checksum or a signature. This says
// why it cannot be sent, or nothing, and corrects a type that calls JSON a form.
std::string_view check_body(std::string_view body, json::Value& headers) {
    const std::string declared = json::fold_case(headers["content-type"].string());
    const std::string type = declared.substr(0, declared.find_first_of("; "));
    // Two Content-Type headers arrive joined, and servers would differ on which counts.
    if (declared.contains(',')) return "more than one content type";
    if (headers.find("content-encoding") != nullptr && !type.starts_with("application/x-git-"))
        return "a compressed body";
    if (body.empty()) return {};

    const bool says_json = type.ends_with("/json") || type.ends_with("+json");
    const bool says_form = type.empty() || type == form_type;
    const auto value = json::parse(body, {.levels = 1});
    if (says_json && !value) return "a body that is not strict JSON";
    if (says_json && changes_reading(declared, body))
        return "JSON in another charset than UTF-8, or as a form";
    // `curl -d` calls JSON a form. Cedar will read it as JSON, so the server must not find fields in its
    // strings.
    if (says_json || (says_form && value && (value->is_object() || value->is_array()))) {
        if (!says_json) headers.set("content-type", "application/json");
        for (const json::Member& field : value->object()) {
            if (overrides_method(field.key)) return "a method override";
        }
        return {};
    }
    if (says_form && form_overrides_method(body)) return "a method override";
    if (type.starts_with("multipart/") && parts_override_method(body)) return "a method override";
    return {};
}

}  // namespace

bool allows(const Terms& terms, std::string_view method, const Target& target) {
    return std::ranges::any_of(terms.rules,
                               [&](const AllowRule& rule) { return rule.matches(method, target); });
}

std::expected<Rebuilt, Flaw> rebuild(std::string_view method, std::string_view target,
                                     std::string_view fields, std::string_view body, const Terms& terms) {
    auto normal = MUTATED(http_normalize) ? Target{std::string(target)} : normalize(target);
    if (!normal) return unexpected(Flaw{normal.error()});
    if (!allows(terms, method, *normal) && !MUTATED(http_rules)) return unexpected(Flaw{"no matching rule"});
    if (!body.empty() && (method == "GET" || method == "HEAD"))
        return unexpected(Flaw{"a body in a GET or HEAD"});

    std::vector<std::string> left_out;
    auto headers = pick_headers(method, fields, terms, left_out);
    if (!headers) return unexpected(headers.error());
    if (const std::string_view why = check_body(body, *headers); !why.empty()) return unexpected(Flaw{why});
    return Rebuilt{std::string(method), std::move(*normal), headers->object(), std::string(body),
                   std::move(left_out)};
}

}  // namespace cordon::http
