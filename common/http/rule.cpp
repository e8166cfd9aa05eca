#include "common/http/rule.hpp"

#include <algorithm>
#include <array>

namespace cordon::http {
namespace {

constexpr std::array<std::string_view, 7> methods{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"};

// Each piece between two stars takes its first place, so no input makes this backtrack.
bool glob_matches(std::string_view pattern, std::string_view text) {
    if (!pattern.contains('*')) return pattern == text;
    const std::string_view first = take_until(pattern, '*');
    if (!text.starts_with(first)) return false;
    text.remove_prefix(first.size());
    while (pattern.contains('*')) {
        const std::string_view piece = take_until(pattern, '*');
        const std::size_t found = text.find(piece);
        if (found == text.npos) return false;
        text.remove_prefix(found + piece.size());
    }
    return text.ends_with(pattern);
}

// Decoded, so that a pattern cannot match half of an escape. A normal path holds no "+".
bool segment_matches(std::string_view pattern, std::string_view segment) {
    const std::string wanted = decode_field(pattern).value_or("");
    const std::string given = decode_field(segment).value_or("");
    return wanted.empty() == given.empty() &&
           std::ranges::count(wanted, '/') == std::ranges::count(given, '/') && glob_matches(wanted, given);
}

// Both start with a slash, or have ended.
bool path_matches(std::string_view pattern, std::string_view path) {
    const auto next_segment = [](std::string_view& rest) {
        const std::string_view segment = rest.substr(1, rest.find('/', 1) - 1);
        rest.remove_prefix(1 + segment.size());
        return segment;
    };
    while (!pattern.empty() && !path.empty()) {
        if (pattern == "/**") return !path.contains("%2F");
        if (!segment_matches(next_segment(pattern), next_segment(path))) return false;
    }
    return pattern.empty() && path.empty();
}

bool query_matches(const std::vector<QueryParameter>& wanted, const std::vector<QueryParameter>& given) {
    const auto is_wanted = [&wanted](const QueryParameter& parameter) {
        const auto found = std::ranges::find(wanted, parameter.name, &QueryParameter::name);
        return found != wanted.end() && glob_matches(found->value.value_or(""), parameter.value.value_or(""));
    };
    const auto is_given = [&given](const QueryParameter& parameter) {
        return std::ranges::count(given, parameter.name, &QueryParameter::name) != 0;
    };
    return std::ranges::all_of(given, is_wanted) && std::ranges::all_of(wanted, is_given);
}

}  // namespace

std::expected<AllowRule, std::string> AllowRule::parse(std::string_view text) {
    AllowRule rule;
    rule.method_ = take_until(text, ' ');
    if (std::ranges::count(methods, rule.method_) == 0)
        return std::unexpected("must start with GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS, and a space");
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    if (!text.starts_with('/') || text.contains(' '))
        return std::unexpected("needs one path after the method, which starts with / and continues the url");
    if (text.contains('{')) return std::unexpected("has a {placeholder}; write * for any one segment");
    if (text.contains("%2A") || text.contains("%2a")) return std::unexpected("has %2A; write * in its place");
    auto pattern = normalize(text, true);
    if (!pattern) return std::unexpected("could never match, as it has " + std::string(pattern.error()));
    if (repeats_a_parameter(text)) return std::unexpected("names a query parameter twice");
    const std::string& path = pattern->path;
    if (path.contains("**") && !(path.ends_with("/**") && path.find("**") == path.size() - 2))
        return std::unexpected("can have ** only as its whole last segment");
    rule.pattern_ = std::move(*pattern);
    rule.fixes_query_ = text.contains('?');
    return rule;
}

bool AllowRule::matches(std::string_view method, const Target& target) const {
    return method == method_ && path_matches(pattern_.path, target.path) &&
           (!fixes_query_ || query_matches(pattern_.query, target.query));
}

}  // namespace cordon::http
