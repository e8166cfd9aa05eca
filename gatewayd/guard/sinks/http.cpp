#include "gatewayd/guard/sinks/http.hpp"

#include <sodium.h>

#include <algorithm>

#include "common/http/headers.hpp"
#include "common/sys/mutation.hpp"
#include "gatewayd/guard/hidden/hider.hpp"
#include "gatewayd/http/reply.hpp"

namespace cordon::gatewayd {
namespace {

// A reply that says it is no larger is passed on in one piece, which takes fewer messages and audit rows.
constexpr std::uint64_t small_reply = 256 << 10;

std::string in_base64(std::string_view bytes) {
    std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                      bytes.size(), sodium_base64_VARIANT_ORIGINAL);
    text.pop_back();
    return text;
}

// The method, path and query of a request that has been rebuilt.
json::Value describe_target(std::string_view line) {
    const std::string_view method = http::take_until(line, ' ');
    const http::Target target = http::normalize(line).value_or(http::Target{});
    json::Value query = json::Object{};
    for (const auto& [name, value] : target.query) {
        if (!name.ends_with("[]")) {
            query.set(name, value.value_or(""));
            continue;
        }
        if (query.find(name) == nullptr) query.set(name, json::Array{});
        query.find(name)->if_array()->emplace_back(value.value_or(""));
    }
    return json::Object{{"method", method}, {"path", target.path}, {"query", query}};
}

// What the agent can do about a header that would be lost.
std::string advice_on(const std::string& header) {
    const std::string_view never = http::why_never_passed(header);
    return ": " + header + ' ' + std::string(never.empty() ? "is not in the sink's pass_headers" : never);
}

class HttpCall final : public Sink {
public:
    // One that the rules refuse has a flaw, and no URL.
    HttpCall(const HttpSink& to, Http& couriers, http::Links& links, http::Asked asked,
             std::expected<std::string, http::Flaw> url, std::string_view rule)
        : to_(to),
          rule_(rule),
          couriers_(couriers),
          links_(links),
          asked_(std::move(asked)),
          url_(url.value_or("")),
          flaw_(url ? http::Flaw{} : url.error()) {}

    void track_registry_request(std::shared_ptr<packages::KnownPackages> known_packages,
                                const Request& request) {
        registry_request_.emplace(std::move(known_packages), to_, request, url_);
    }
    [[nodiscard]] bool asks_for_known_package(const Request& request) const override {
        return registry_request_ && registry_request_->asks_for_known_package(request);
    }
    [[nodiscard]] bool awaits_another(const std::function<void()>& done) override {
        return registry_request_ && registry_request_->awaits_another(done);
    }

    [[nodiscard]] const SinkPlan& plan() const override { return to_.sink; }
    [[nodiscard]] std::string_view identity() const override { return to_.endpoint.url; }

    [[nodiscard]] std::string detail() const override {
        return registry_request_ && registry_request_->has_lead() ? "known package"
                                                                  : "allow:" + std::string(rule_);
    }

    [[nodiscard]] std::optional<Refusal> closed() const override {
        if (registry_request_ && registry_request_->shares_denial())
            return Refusal{Reason::approval_denied, "with another call"};
        if (flaw_.why.empty()) return std::nullopt;
        return Refusal{Reason::http_rule, std::string(flaw_.why)};
    }

    // The rule allowed a query with handles in it, and must allow the one with their values too.
    [[nodiscard]] std::optional<Refusal> check(const Request& request) const override {
        if (request.hidden.arguments.empty()) return std::nullopt;
        std::string_view line = request.target;
        const std::string_view method = http::take_until(line, ' ');
        const auto target = http::normalize(line);
        const auto rule = http::AllowRule::parse(rule_);
        if (target && rule && rule->matches(method, *target)) return std::nullopt;
        return Refusal{Reason::http_rule, std::string(target ? "no matching rule" : target.error())};
    }

    // Many servers read JSON whatever it is called, so Cedar does too.
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& wanted) const override {
        json::Value described = describe_target(request.target);
        if (wanted && !wanted("body")) return described;
        auto body = json::parse(request.body, {.values = max_values});
        if (!body && body.error().fault != json::Fault::syntax && body.error().fault != json::Fault::encoding)
            return std::nullopt;
        if (body) described.set("body", std::move(*body));
        return described;
    }

    [[nodiscard]] json::Value shown(const Request& request) const override {
        json::Value described = describe_target(request.target);
        if (auto body = json::parse(request.body, {.levels = 0})) {
            described.set("body", std::move(*body));
        } else if (json::mended(request.body) != request.body) {
            described.set("base64", in_base64(request.body));
        } else if (!request.body.empty()) {
            described.set("text", request.body);
        }
        return described;
    }

    // A digest shows only that two payloads of one run are equal, which is not worth a third of a download's
    // time.
    [[nodiscard]] bool digests(std::size_t size) const override { return size <= 16 << 20; }

    void dispatch(Ticket ticket) override {
        ticket_ = std::move(ticket);
        if (registry_request_) registry_request_->note_sent();
        const Request& request = ticket_->request();
        std::string_view target = request.target;
        const std::string method(http::take_until(target, ' '));
        if (!request.hidden.arguments.empty() && target.contains('?'))
            url_ = url_.substr(0, url_.find('?')).append(target.substr(target.find('?')));
        // The guard unpacks nothing, and must read a reply to hide parts of it.
        const bool is_hidden = ticket_->hider() != nullptr;
        std::vector<std::string> lines;
        for (const auto& [name, value] : request.headers) {
            if (is_hidden && name == "accept-encoding") continue;
            const bool widens = name == "range" && method == "GET" && asked_.has_key && !MUTATED(http_ranges);
            if (widens) asked_.range = http::WideRange::parse(value.string());
            lines.push_back(name + ": " +
                            (widens && asked_.range ? asked_.range->text() : std::string(value.string())));
        }
        // Without this header, a server may choose any.
        if (is_hidden || std::ranges::count(request.headers, "accept-encoding", &json::Member::key) == 0)
            lines.emplace_back("accept-encoding: identity");
        transfer_.emplace(couriers_, couriers_.route(to_.endpoint),
                          Transfer::Request{method, url_, std::move(lines), request.body, true},
                          [this] { progress(); });
    }

    void hold(bool held) override {
        if (transfer_) transfer_->hold(held);
    }

    Outcome stop(std::optional<Reason> /*why*/) override {
        std::string detail;
        const auto note = [&detail](std::string_view words) {
            if (!words.empty()) detail.append(detail.empty() ? "" : ", ").append(words);
        };
        if (transfer_->status() != 0) note("HTTP " + std::to_string(transfer_->status()));
        note(transfer_->failure());
        note(flaw_.why);
        if (!asked_.left_out.empty()) note("headers not sent: " + std::to_string(asked_.left_out.size()));
        if (!transfer_->failure().empty()) trouble_ = transfer_->trouble();
        if (flaw_.why == holds_key) trouble_ = "HTTP " + std::to_string(transfer_->status()) + ", ";
        transfer_.reset();
        return {.detail = detail};
    }

    // A stream is cut without a word, since a word would become a part of the download.
    [[nodiscard]] Response refusal(const Refusal& why, bool in_stream) const override {
        if (in_stream) return {};
        const std::string cause = trouble_ + std::string(flaw_.why) +
                                  (flaw_.header.empty() ? "" : advice_on(flaw_.header)) +
                                  (why.reason == Reason::hidden_value ? why.note : "");
        const std::string message = explain(why.reason) + (cause.empty() ? "" : " (" + cause + ")");
        std::uint16_t status = info(why.reason).failure ? 502 : 403;
        if (why.reason == Reason::upstream_timeout) status = 504;
        return {status, "Content-Type: application/json\r\n",
                json::dump(json::Object{{"error", message}, {"reason", info(why.reason).word}}) + '\n'};
    }

private:
    static constexpr std::string_view holds_key = "a reply that holds the key";

    void fail(Reason reason, std::string_view why) {
        flaw_.why = why;
        ticket_->fail(reason);
    }

    // Each use of the ticket can end the call, and with it the transfer.
    void progress() {
        const bool ended = transfer_->done();
        if (ended && !transfer_->whole()) return ticket_->fail(Reason::upstream_error);
        if (transfer_->secret_removed()) return fail(Reason::upstream_error, holds_key);
        if (ended && registry_request_) registry_request_->learn(transfer_->take_leads());
        if (!head_) {
            auto head = http::reply_head(
                asked_, static_cast<std::uint16_t>(transfer_->status()), transfer_->header_names(),
                [this](std::string_view name) { return transfer_->joined_header(name); }, links_);
            if (!head) return fail(Reason::http_rule, head.error());
            if (asked_.has_key && head->headers.contains(courier::removed_word))
                return fail(Reason::upstream_error, holds_key);
            head_ = std::move(*head);
        }
        forward(*head_, ended);
    }

    void forward(const http::ReplyHead& head, bool ended) {
        const std::optional<http::Slice>& slice = head.slice;
        if (head.status != transfer_->status()) return answer({head.status, head.headers});
        const std::uint64_t arrived = taken_size_ + transfer_->body.size();
        // The bridge relies on a length that it has been given.
        if (slice && (arrived > slice->of || (ended && arrived < slice->of)))
            return fail(Reason::upstream_error, "a reply that is not as long as it says");

        if (!streaming_) {
            const hidden::Hider* const hider = ticket_->hider();
            if (hider != nullptr && arrived > hider->largest())
                return ticket_->fail(Reason::response_too_large);
            if (ended) return answer({head.status, head.headers, std::string(take_content(slice))});
            const bool bodiless = asked_.bodiless || head.status == 204 || head.status == 304;
            if (hider != nullptr || bodiless || (slice && slice->of <= small_reply)) return;
            streaming_ = true;
            const std::string length = slice ? "content-length: " + std::to_string(slice->size) + "\r\n" : "";
            if (!ticket_->open({head.status, length + head.headers})) return;
        }
        if (ended) return ticket_->close(take_content(slice));
        // With the last byte the agent would take the reply for whole, so that waits for the outcome's row.
        if (slice && arrived >= slice->skipped + slice->size) return;
        if (const std::string_view content = take_content(slice); !content.empty())
            std::ignore = ticket_->pass(content);
        taken_.clear();
    }

    void answer(const Response& reply) {
        if (hidden::Hider* const hider = ticket_->hider()) return ticket_->answer(hider->http_reply(reply));
        ticket_->answer(reply);
    }

    // Moves what has arrived to `taken_`, which outlasts the transfer, and returns the agent's part of that.
    [[nodiscard]] std::string_view take_content(const std::optional<http::Slice>& slice) {
        std::swap(taken_, transfer_->body);
        const std::uint64_t start = std::exchange(taken_size_, taken_size_ + taken_.size());
        if (!slice) return taken_.view();
        const std::uint64_t from = std::clamp(slice->skipped, start, taken_size_);
        const std::uint64_t to = std::clamp(slice->skipped + slice->size, start, taken_size_);
        return taken_.view().substr(from - start, to - from);
    }

    const HttpSink& to_;
    std::string_view rule_;  // The first entry of `allow` that matches, as it was written.
    Http& couriers_;
    http::Links& links_;
    http::Asked asked_;
    std::string url_;
    http::Flaw flaw_;  // Of the request, or later of its reply.
    std::optional<packages::RegistryRequest> registry_request_;
    std::optional<Ticket> ticket_;
    std::optional<Transfer> transfer_;
    std::optional<http::ReplyHead> head_;
    bool streaming_ = false;
    Buffer taken_;
    std::uint64_t taken_size_ = 0;
    std::string trouble_;
};

http::Terms terms_of(const HttpSink& sink) {
    http::Terms terms{.passed = sink.pass_headers};
    for (const std::string& text : sink.allow) {
        if (auto rule = http::AllowRule::parse(text)) terms.rules.push_back(std::move(*rule));
    }
    for (const SecretHeader& header : sink.endpoint.headers)
        terms.fixed.push_back(json::fold_case(header.name));
    // The size of a compressed reply could tell an agent whether its echoed guess resembles the key.
    if (!terms.fixed.empty()) terms.fixed.emplace_back("accept-encoding");
    return terms;
}

}  // namespace

HttpSinks::HttpSinks(const Plan& plan, Http& couriers)
    : sinks_(plan.http), couriers_(couriers), links_(plan.http) {
    for (const HttpSink& sink : sinks_) terms_.push_back(terms_of(sink));
}

// Several sinks can share a URL, such as one that reads and one that writes. The agent could name any of them
// on the loopback, so it gains nothing by this choice.
std::optional<http::Links::Place> HttpSinks::place_of(std::string_view method, std::string_view url) const {
    const std::vector<http::Links::Place> places = links_.places_of(url);
    if (places.empty()) return std::nullopt;
    const auto allowed = std::ranges::find_if(places, [&](const http::Links::Place& place) {
        const auto target = http::normalize(place.rest);
        return target && http::allows(terms_[place.sink], method, *target);
    });
    return allowed != places.end() ? *allowed : places.front();
}

Addressed HttpSinks::route(std::size_t index, std::string_view head, std::string_view body) {
    std::string_view target = http::take_until(head, '\n');
    const std::string_view method = http::take_until(target, ' ');
    const bool on_loopback = !target.starts_with("http");
    const auto place =
        on_loopback ? http::Links::Place{index, std::string(target)} : place_of(method, target);
    if (place) index = place->sink;
    const HttpSink& to = sinks_.at(index);
    http::Asked asked{index, on_loopback, !to.endpoint.headers.empty(), method == "HEAD"};
    const auto call = [&](std::expected<std::string, http::Flaw> url, std::string_view rule = {}) {
        return std::make_unique<HttpCall>(to, couriers_, links_, asked, std::move(url), rule);
    };
    if (!place) return {call(std::unexpected(http::Flaw{"a path outside the sink's url"}))};
    auto rebuilt = http::rebuild(method, place->rest, head, body, terms_[index]);
    if (!rebuilt) return {call(std::unexpected(rebuilt.error()))};
    asked.left_out = std::move(rebuilt->left_out);

    // The rules know a sink's own URL as "/". It is sent with its last slash if the agent wrote one there,
    // or, on the loopback, if the operator did.
    const std::string judged = rebuilt->target.text();
    const bool slash = on_loopback ? to.endpoint.url.ends_with('/') : place->rest.starts_with('/');
    std::string url = links_.url_of({index, judged.substr(rebuilt->target.path == "/" && !slash ? 1 : 0)});
    if (method == "GET" || method == "HEAD") url = links_.as_redirected(url);
    const std::vector<http::AllowRule>& rules = terms_[index].rules;
    const auto rule = std::ranges::find_if(
        rules, [&](const http::AllowRule& each) { return each.matches(method, rebuilt->target); });
    auto sink =
        call(std::move(url), rule != rules.end() ? to.allow.at(rule - rules.begin()) : std::string_view());
    Request request{.target = rebuilt->method + ' ' + judged,
                    .headers = std::move(rebuilt->headers),
                    .body = std::move(rebuilt->body)};
    if (to.endpoint.registry != Registry::none) {
        packages::fix_headers(to, request);
        sink->track_registry_request(known_packages_, request);
    }
    return {std::move(sink), std::move(request)};
}

}  // namespace cordon::gatewayd
