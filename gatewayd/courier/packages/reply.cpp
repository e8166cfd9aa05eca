#include "gatewayd/courier/packages/reply.hpp"

#include <algorithm>

#include "common/http/target.hpp"
#include "common/json/outline.hpp"
#include "gatewayd/courier/packages/listings.hpp"

namespace cordon::packages {

Reply::Reply(Source& source, const Url& base, std::string_view target)
    : source_(source), url_(base.origin() + std::string(target)), leads_(source.registry) {
    const std::string_view path = http::take_until(target, '?');
    const std::size_t own = std::min(base.target.find_last_not_of('/') + 1, path.size());
    path_ = http::normalize(path.substr(own)).value_or(http::Target{}).path;
}

// A list of all packages, which an index has at its root, would make every name a known one.
bool Reply::is_listing() const {
    switch (source_.registry) {
        case Registry::npm: return !path_.contains("/-/") && !path_.ends_with(".tgz");
        case Registry::pypi: return path_.ends_with('/') && !url_.ends_with("/simple/") && path_ != "/";
        case Registry::cargo: return !path_.ends_with("/download") && !path_.ends_with(".crate");
        case Registry::go: return path_.contains("/@") && !path_.ends_with(".zip");
        case Registry::none: break;
    }
    return false;
}

void Reply::read_head(const courier::Head& head) {
    for (const auto& [name, value] : head.fields) {
        if (name == "location" && head.status / 100 == 3) leads_.add_url(resolved(url_, value));
        if (name == "content-encoding" && value.ends_with("gzip"))
            decoder_.emplace(Inflater::Wrapping::gzip, [this](std::string_view bytes) { take(bytes); });
    }
    if (head.status != 200) return;
    is_kept_ = is_listing();
    if (source_.registry == Registry::pypi && !is_kept_) python_file_.emplace(path_, leads_);
}

void Reply::read(std::string_view bytes) {
    if (!is_kept_ && !python_file_) return;
    decoder_ ? decoder_->feed(bytes) : take(bytes);
}

void Reply::take(std::string_view bytes) {
    if (python_file_) return python_file_->feed(bytes);
    listing_.append(bytes.substr(0, max_unpacked - listing_.size()));
}

std::string Reply::finish() {
    const Registry registry = source_.registry;
    if (registry == Registry::npm) read_npm_listing(listing_, leads_);
    if (registry == Registry::pypi) read_python_listing(url_, listing_, leads_);
    if (registry == Registry::go) read_go_reply(path_, listing_, leads_);
    if (registry == Registry::cargo && path_ != "/config.json") {
        read_cargo_listing(listing_, source_.download, leads_);
    } else if (registry == Registry::cargo) {
        if (const auto settings = json::outline(listing_))
            source_.download = json::Node(*settings)["dl"].string().substr(0, http::max_target);
    }
    return leads_.lines();
}

}  // namespace cordon::packages
