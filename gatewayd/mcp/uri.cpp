#include "gatewayd/mcp/uri.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include "common/json/json.hpp"

namespace cordon::mcp {
namespace {

std::string decoded_once(std::string_view text) {
    std::string plain;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const std::string_view digits = text.substr(i + 1, 2);
        unsigned char byte = 0;
        const bool is_escape = text[i] == '%' && digits.size() == 2 &&
                               std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
        plain += is_escape ? static_cast<char>(byte) : text[i];
        if (is_escape) i += 2;
    }
    return plain;
}

// As the most forgiving server would read it: decoded, in lower case, and with one slash for each run of
// them.
std::string loosest(std::string_view uri) {
    std::string loose = json::fold_case(decoded_once(decoded_once(decoded_once(uri))));
    std::ranges::replace(loose, '\\', '/');
    const auto repeats = std::ranges::unique(loose, [](char a, char b) { return a == '/' && b == '/'; });
    loose.erase(repeats.begin(), repeats.end());
    return loose;
}

// In a query too, since a template may put a path there.
bool has_dot_segment(std::string loose) {
    std::ranges::replace_if(loose, [](char c) { return std::string_view("?#;=&:").contains(c); }, '/');
    loose += '/';
    return loose.contains("/../") || loose.contains("/./");
}

std::optional<std::size_t> best_match(const Plan& plan, std::string_view uri, bool loosely) {
    std::optional<std::size_t> best;
    std::pair<std::size_t, bool> best_rank;
    for (std::size_t i = 0; i < plan.tools.size(); ++i) {
        for (const std::string& written : plan.tools[i].allow) {
            const std::string pattern = loosely ? loosest(written) : written;
            const auto stars = static_cast<std::size_t>(std::ranges::count(pattern, '*'));
            const std::pair rank(pattern.size() - stars, !pattern.ends_with('*'));
            if ((best && rank <= best_rank) || !matches_uri(pattern, uri)) continue;
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

}  // namespace

bool matches_uri(std::string_view pattern, std::string_view uri) {
    const std::size_t first_star = std::min(pattern.find('*'), pattern.size());
    if (!uri.starts_with(pattern.substr(0, first_star))) return false;
    if (first_star == pattern.size()) return uri.size() == pattern.size();
    if (first_star + 1 == pattern.size()) return true;

    // reached[n] says that the pattern so far can match the first n bytes. No input makes this backtrack.
    std::vector<bool> reached(uri.size() + 1);
    reached[0] = true;
    const bool is_open = pattern.ends_with('*');
    for (const char wanted : pattern.substr(0, pattern.size() - (is_open ? 1 : 0))) {
        std::vector<bool> next(uri.size() + 1);
        next[0] = wanted == '*' && reached[0];
        for (std::size_t n = 1; n <= uri.size(); ++n) {
            const bool in_segment = !std::string_view("/\\?#").contains(uri[n - 1]);
            next[n] = wanted == '*' ? reached[n] || (next[n - 1] && in_segment)
                                    : reached[n - 1] && uri[n - 1] == wanted;
        }
        reached = std::move(next);
    }
    return is_open ? std::ranges::count(reached, true) != 0 : static_cast<bool>(reached.back());
}

std::expected<std::size_t, std::string_view> sink_of_uri(const Plan& plan, std::string_view uri) {
    if (uri.size() > max_uri) return std::unexpected("The URI is longer than 8 KiB.");
    const std::optional<std::size_t> sink = best_match(plan, uri, false);
    if (!sink) return std::unexpected("No `allow` matches the URI.");
    if (std::ranges::count(plan.tools[*sink].allow, uri) != 0) return *sink;

    const std::string loose = loosest(uri);
    // URL parsers drop tabs, line ends and a last space, which could then join two dots.
    const auto is_control = [](unsigned char c) { return c < ' '; };
    if (std::ranges::any_of(uri, is_control) || uri.ends_with(' ') || loose.contains('\0'))
        return std::unexpected("The URI has a control character, or ends in a space.");
    if (has_dot_segment(loose)) return std::unexpected("The URI has a segment of dots.");
    const std::string_view without_query = std::string_view(loose).substr(0, loose.find_first_of("?#"));
    for (const std::string_view reading : {std::string_view(loose), without_query}) {
        if (best_match(plan, reading, true).value_or(*sink) != *sink)
            return std::unexpected("In another spelling, the URI is another sink's.");
    }
    if (!best_match(plan, loose, true))
        return std::unexpected("Once it is decoded, no `allow` matches the URI.");
    return *sink;
}

bool may_be_anothers(const Plan& plan, std::size_t sink, std::string_view uri) {
    if (const auto owner = sink_of_uri(plan, uri)) return *owner != sink;
    const auto has_patterns = [](const Tool& tool) { return !tool.allow.empty(); };
    if (std::ranges::count_if(plan.tools, has_patterns) < 2) return false;
    return uri.size() > max_uri || best_match(plan, loosest(uri), true) || best_match(plan, uri, false);
}

bool may_fill(const std::vector<std::string>& patterns, std::string_view uri_template) {
    if (uri_template.size() > max_uri) return false;
    const std::string_view fixed = uri_template.substr(0, uri_template.find('{'));
    return std::ranges::any_of(patterns, [fixed](std::string_view pattern) {
        const std::size_t star = pattern.find('*');
        return pattern.starts_with(fixed) ||
               (star != pattern.npos && fixed.starts_with(pattern.substr(0, star)));
    });
}

}  // namespace cordon::mcp
