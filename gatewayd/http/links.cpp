#include "gatewayd/http/links.hpp"

#include <algorithm>
#include <functional>

#include "common/http/loopback.hpp"
#include "common/http/target.hpp"
#include "common/text/url.hpp"

namespace cordon::http {
namespace {

constexpr std::size_t max_remembered = 1024;

std::string without_last_slash(const std::string& path) {
    return path.substr(0, path.find_last_not_of('/') + 1);
}

// A target that has no such spelling stays as it is, and is refused when it is asked for.
std::string normal_text(const std::string& target) {
    const auto normal = normalize(target);
    return normal ? normal->text() : target;
}

}  // namespace

Links::Links(const std::vector<HttpSink>& sinks) {
    for (const HttpSink& sink : sinks) {
        const Url url = parse_url(sink.endpoint.url).value_or(Url{});
        bases_.push_back({url.origin(), without_last_slash(url.target),
                          without_last_slash(normal_text(url.target)), loopback_url(sink)});
    }
}

std::vector<Links::Place> Links::places_of(std::string_view url) const {
    const auto parsed = parse_url(url);
    if (!parsed) return {};
    const std::string origin = parsed->origin(), target = normal_text(parsed->target);
    std::vector<Place> places;
    for (std::size_t sink = 0; sink < bases_.size(); ++sink) {
        const Base& base = bases_[sink];
        if (base.origin != origin || !target.starts_with(base.normal_path)) continue;
        std::string rest = target.substr(base.normal_path.size());
        if (rest.empty() || rest[0] == '/' || rest[0] == '?') places.push_back({sink, std::move(rest)});
    }
    std::ranges::stable_sort(places, {}, [](const Place& place) { return place.rest.size(); });
    return places;
}

std::string Links::url_of(const Place& place) const {
    const Base& base = bases_.at(place.sink);
    return base.origin + base.given_path + place.rest;
}

std::string Links::absolute(std::size_t own, std::string_view location) const {
    const std::string& origin = bases_.at(own).origin;
    if (location.starts_with("//")) return origin.substr(0, origin.find('/')).append(location);
    if (location.starts_with('/')) return origin + std::string(location);
    const bool has_scheme = location.substr(0, location.find_first_of("/?#")).contains(':');
    return std::string(has_scheme ? location : "");
}

std::optional<std::string> Links::on_loopback(std::size_t own, std::string_view location) const {
    if (location.empty() || location.contains('\\') || location.contains('\t')) return std::nullopt;
    const std::string url = absolute(own, location);
    if (url.empty()) return std::string(location);  // The client resolves it.
    const std::vector<Place> places = places_of(url);
    if (places.empty()) return std::nullopt;
    // Another sink may have the same URL.
    const auto same = std::ranges::find(places, own, &Place::sink);
    const Place& place = same != places.end() && same->rest == places[0].rest ? *same : places[0];
    return bases_[place.sink].loopback + place.rest;
}

void Links::remember_redirect(std::size_t own, std::string_view location) {
    const auto url = parse_url(absolute(own, take_until(location, '#')));
    if (!url) return;
    const std::string& target = url->target;
    // Some servers take these for a separator and a space, and would then read what was not judged.
    const bool ambiguous = target.contains(';') || target.find('+') < target.find('?');
    const bool printable = std::ranges::all_of(target, [](char c) { return c > ' ' && c <= '~'; });
    const std::string normal = normal_text(target);
    if (ambiguous || !printable || normal == target) return;
    redirects_.push_front({url->origin() + normal, url->origin() + target});
    if (redirects_.size() > max_remembered) redirects_.pop_back();
}

std::string Links::as_redirected(const std::string& url) const {
    const auto found = std::ranges::find(redirects_, url, &Spelling::normal);
    return found != redirects_.end() ? found->given : url;
}

}  // namespace cordon::http
