#include "gatewayd/http/request.hpp"

#include <algorithm>
#include <array>

#include "common/sys/mutation.hpp"

namespace cordon::http {
namespace {

using std::unexpected;

// Not Range or Accept-Encoding: a reply in slices, or a compressed one, could carry the key past its courier.
constexpr std::array<std::string_view, 9> passed_headers{
    "accept",          "accept-language", "content-encoding",  "content-type",  "git-protocol",
    "idempotency-key", "if-match",        "if-modified-since", "if-none-match",
};
constexpr std::size_t max_header_value = 1024;
constexpr std::string_view form_type = "application/x-www-form-urlencoded";

std::expected<json::Value, std::string_view> pick_headers(std::string_view lines) {
    json::Value headers = json::Object{};
    while (!lines.empty()) {
        std::string_view value = take_until(lines, '\n');
        const std::string_view name = take_until(value, ':');
        if (std::ranges::count(passed_headers, name) == 0 && !MUTATED(http_headers)) continue;
        if (value.starts_with(' ')) value.remove_prefix(1);
        const bool printable = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
        if (!printable || value.size() > max_header_value)
            return unexpected("a header that is not short ASCII");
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

// The body as it will be sent. It corrects the headers that say how to read it.
std::expected<std::string, std::string_view> rebuild_body(std::string_view body, json::Value& headers) {
    const std::string declared = json::fold_case(headers["content-type"].string());
    const std::string type = declared.substr(0, declared.find_first_of("; "));
    // Two Content-Type headers arrive joined, and servers would differ on which counts.
    if (declared.contains(',')) return unexpected("more than one content type");
    if (headers.find("content-encoding") != nullptr && !type.starts_with("application/x-git-"))
        return unexpected("a compressed body");
    if (body.empty()) return std::string();

    const bool says_json = type.ends_with("/json") || type.ends_with("+json");
    const bool says_form = type.empty() || type == form_type;
    const auto value = json::parse(body, {.levels = 1});
    if (says_json && !value) return unexpected("a body that is not strict JSON");
    // `curl -d` calls JSON a form. Cedar will read it as JSON, so the server must not find fields in its
    // strings.
    if (says_json || (says_form && value && (value->is_object() || value->is_array()))) {
        headers.set("content-type", says_json ? type : "application/json");
        for (const json::Member& field : value->object()) {
            if (overrides_method(field.key)) return unexpected("a method override");
        }
        return json::dump(*value);
    }
    if (says_form && form_overrides_method(body)) return unexpected("a method override");
    if (type.starts_with("multipart/") && parts_override_method(body)) return unexpected("a method override");
    return std::string(body);
}

}  // namespace

std::expected<Rebuilt, std::string_view> rebuild(std::string_view head, std::string_view body,
                                                 std::span<const AllowRule> rules) {
    std::string_view line = take_until(head, '\n');
    const std::string_view method = take_until(line, ' ');
    auto target = MUTATED(http_normalize) ? Target{std::string(line)} : normalize(line);
    if (!target) return unexpected(target.error());
    const auto admits = [&](const AllowRule& rule) { return rule.matches(method, *target); };
    if (std::ranges::none_of(rules, admits) && !MUTATED(http_rules)) return unexpected("no matching rule");
    if (!body.empty() && (method == "GET" || method == "HEAD")) return unexpected("a body in a GET or HEAD");

    auto headers = pick_headers(head);
    if (!headers) return unexpected(headers.error());
    auto content = rebuild_body(body, *headers);
    if (!content) return unexpected(content.error());
    return Rebuilt{std::string(method), std::move(*target), headers->object(), std::move(*content)};
}

}  // namespace cordon::http
