#include "gatewayd/http/links.hpp"

#include <algorithm>

#include "common/http/loopback.hpp"
#include "common/text/url.hpp"

namespace cordon::http {
namespace {

std::string with_escaped_slashes(std::string_view text) {
    std::string escaped;
    for (const char c : text) escaped.append(c == '/' ? "\\" : "").push_back(c);
    return escaped;
}

}  // namespace

Links::Links(const std::vector<HttpSink>& sinks, const HttpSink& own)
    : scheme_(own.endpoint.url.substr(0, own.endpoint.url.find('/'))),
      origin_(parse_url(own.endpoint.url).value_or(Url{}).origin()) {
    const auto add = [this](const HttpSink& sink) {
        const Url url = parse_url(sink.endpoint.url).value_or(Url{});
        const std::string path = url.target.substr(0, url.target.find_last_not_of('/') + 1);
        const std::string base = url.origin() + path;
        const std::string loopback = loopback_url(sink);
        bases_.push_back({base, loopback});
        spellings_.push_back({base + '/', loopback + '/'});
        spellings_.push_back({with_escaped_slashes(base + '/'), with_escaped_slashes(loopback + '/')});
        // A link from the host's root would lose the sink's name.
        if (url.origin() == origin_)
            spellings_.push_back({"href=\"" + path + '/', "href=\"" + loopback + '/'});
    };
    add(own);  // First, in case another has the same URL.
    for (const HttpSink& sink : sinks) {
        if (&sink != &own) add(sink);
    }
    spellings_.push_back({"href=\"//", "href=\"//"});  // Another host, not the root of this one.
    const auto longer = [](const Swap& one, const Swap& other) {
        return one.from.size() > other.from.size();
    };
    std::ranges::stable_sort(bases_, longer);
    std::ranges::stable_sort(spellings_, longer);
}

std::optional<std::string> Links::location(std::string_view given) const {
    if (given.empty() || given.contains('\\') || given.contains('\t')) return std::nullopt;
    std::string absolute(given);
    if (given.starts_with('/')) {
        absolute.insert(0, given.starts_with("//") ? scheme_ : origin_);
    } else if (!given.substr(0, given.find_first_of("/?#")).contains(':')) {
        return absolute;  // The client resolves it against the loopback's URL.
    }
    const auto url = parse_url(absolute);
    if (!url) return std::nullopt;
    absolute = url->origin() + url->target;
    for (const auto& [base, loopback] : bases_) {
        if (!absolute.starts_with(base)) continue;
        const std::string rest = absolute.substr(base.size());
        if (rest.empty() || rest[0] == '/' || rest[0] == '?') return loopback + rest;
    }
    return std::nullopt;
}

std::string Links::rewrite(std::string& text, bool last) const {
    std::string done;
    std::string_view rest = text;
    // Every spelling starts with "http" or "href".
    for (std::size_t at = rest.find('h'); at != rest.npos; at = rest.find('h')) {
        done += rest.substr(0, at);
        rest.remove_prefix(at);
        const auto found = std::ranges::find_if(spellings_, [rest, last](const Swap& swap) {
            return rest.starts_with(swap.from) || (!last && swap.from.starts_with(rest));
        });
        if (found == spellings_.end()) {
            done += 'h';
            rest.remove_prefix(1);
        } else if (rest.starts_with(found->from)) {
            done += found->to;
            rest.remove_prefix(found->from.size());
        } else {
            text = std::string(rest);
            return done;
        }
    }
    done += rest;
    text.clear();
    return done;
}

}  // namespace cordon::http
