#include "gatewayd/http/registry_request.hpp"

#include <algorithm>
#include <utility>

#include "common/http/target.hpp"
#include "common/packages/leads.hpp"
#include "common/protocol/control.hpp"
#include "common/protocol/wire.hpp"
#include "common/sys/fd.hpp"
#include "common/sys/mutation.hpp"
#include "common/sys/pace.hpp"

namespace cordon::packages {
namespace {

// Past this, nothing more is learned, and a person is asked instead.
constexpr std::size_t max_knowledge = 256 << 20, room_of_a_node = 96;
// The go command asks for a path and for each of its leading parts at once, and they arrive in any order.
constexpr Millis gathering_time{300};
constexpr Millis time_for_a_repeat{2000};

constexpr std::string_view npm_brief = "application/vnd.npm.install-v1+json";

bool is_read(const gatewayd::Request& request) {
    return request.target.starts_with("GET ") || request.target.starts_with("HEAD ");
}

bool is_operators(const HttpSink& to, const json::Member& header) {
    return std::ranges::count(to.pass_headers, header.key) != 0;
}

std::string accepted(Registry registry, bool wants_brief) {
    if (registry == Registry::pypi) return "application/vnd.pypi.simple.v1+html, text/html, */*;q=0.1";
    if (registry != Registry::npm) return "*/*";
    return wants_brief ? std::string(npm_brief) + ", application/json;q=0.8, */*;q=0.1"
                       : "application/json, */*;q=0.1";
}

}  // namespace

// The lock files are a part of the project, so they are read only now, after admission.
bool KnownPackages::has(Registry registry, std::string_view lead) {
    if (!std::exchange(has_locks_, true)) {
        learn(Registry::cargo, "/config.json");  // Every cargo starts with this.
        add("", read_all(gatewayd_slot::locks, max_knowledge).value_or(""));
    }
    return leads_.contains(std::string(word_for(registry)).append(" ").append(lead));
}

void KnownPackages::learn(Registry registry, std::string_view lines) {
    add(std::string(word_for(registry)) + ' ', lines);
}

void KnownPackages::expect_repeat(const std::string& url) {
    repeats_.emplace_back(url, now() + time_for_a_repeat);
    if (repeats_.size() > wire::max_connections) repeats_.pop_front();
}

bool KnownPackages::take_repeat(const std::string& url) {
    return repeats_.remove_if(
               [&url](const auto& each) { return each.first == url && now() < each.second; }) != 0;
}

void KnownPackages::add(std::string_view prefix, std::string_view lines) {
    while (!lines.empty() && size_ < max_knowledge) {
        const auto [lead, is_new] = leads_.insert(std::string(prefix).append(http::take_until(lines, '\n')));
        if (is_new) size_ += lead->size() + room_of_a_node;
        pace();
    }
}

// Without a condition or a range the reply is whole, so that the courier can read it.
void fix_headers(const HttpSink& to, gatewayd::Request& request) {
    if (!is_read(request) || MUTATED(package_headers)) return;
    const json::Value given = request.headers;
    std::erase_if(request.headers, [&to](const json::Member& header) { return !is_operators(to, header); });
    const auto add = [&request](const char* name, const std::string& value) {
        if (std::ranges::count(request.headers, name, &json::Member::key) == 0)
            request.headers.push_back({name, value});
    };
    add("accept", accepted(to.endpoint.registry, given["accept"].string().contains(npm_brief)));
    if (given["accept-encoding"].string().contains("gzip")) add("accept-encoding", "gzip");
}

RegistryRequest::RegistryRequest(std::shared_ptr<KnownPackages> known_packages, const HttpSink& to,
                                 const gatewayd::Request& request, std::string_view url)
    : known_packages_(std::move(known_packages)), registry_(to.endpoint.registry), target_(request.target) {
    const auto by_operator = [&to](const json::Member& header) { return is_operators(to, header); };
    if (is_read(request) && std::ranges::none_of(request.headers, by_operator)) {
        path_ = target_.substr(target_.find(' ') + 1);
        url_ = spelled(url).value_or("");
    }
    known_packages_->open.push_back(this);
}

RegistryRequest::~RegistryRequest() {
    known_packages_->open.remove(this);
    if (gathering_ && !sent_ && !is_repeat_ && !url_.empty()) known_packages_->expect_repeat(url_);
    for (RegistryRequest* other : known_packages_->open) {
        if (other->awaited_ != this) continue;
        other->awaited_ = nullptr;
        other->shares_denial_ = !sent_;
        defer(other->again_);
    }
}

bool RegistryRequest::has_lead() const {
    return !url_.empty() && (known_packages_->has(registry_, path_) || known_packages_->has(registry_, url_));
}

bool RegistryRequest::asks_for_known_package(const gatewayd::Request& request) const {
    // What was put into the request since, such as a handle's value, is not what the leads were compared
    // with.
    return request.target == target_ && request.body.empty() && (has_lead() || MUTATED(package_leads));
}

// Nothing waits in a circle: the one that is awaited has a longer path, or the same and is older.
bool RegistryRequest::settles(const RegistryRequest& other, bool is_older) const {
    if (registry_ != other.registry_ || url_.empty() || other.url_.empty()) return false;
    if (url_ == other.url_) return is_older;
    const auto module_of = [](const std::string& url) { return url.substr(0, url.rfind("/@")); };
    return registry_ == Registry::go && other.url_.contains("/@") &&
           module_of(url_).starts_with(module_of(other.url_) + '/');
}

bool RegistryRequest::awaits_another(const std::function<void()>& again) {
    again_ = again;
    if (registry_ == Registry::go && !gathering_) {
        is_repeat_ = known_packages_->take_repeat(url_);
        gathering_.emplace(again).start(gathering_time);
        return true;
    }
    bool is_older = true;
    for (RegistryRequest* other : known_packages_->open) {
        if (other == this) is_older = false;
        if (other != this && other->settles(*this, is_older)) awaited_ = other;
    }
    return awaited_ != nullptr;
}

// To send it once more tells the registry nothing that it has not been told.
void RegistryRequest::note_sent() {
    sent_ = true;
    if (!url_.empty()) learn(url_);
}

}  // namespace cordon::packages
