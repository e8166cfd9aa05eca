#include "gatewayd/guard/sinks/http.hpp"

#include <sodium.h>

#include "common/sys/mutation.hpp"
#include "gatewayd/http/request.hpp"

namespace cordon::gatewayd {
namespace {

// Beside these, Location and Link. No cookie passes, and no challenge: the agent has nothing to log in with.
constexpr std::array<std::string_view, 18> reply_headers{
    "allow",
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "etag",
    "last-modified",
    "ratelimit",
    "retry-after",
    "x-next-page",
    "x-total",
    "x-total-count",
    "x-total-pages",
    "x-ratelimit-limit",
    "x-request-id",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
};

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

class HttpCall final : public Sink {
public:
    HttpCall(Http& couriers, const HttpSinks::Destination& to, std::string_view flaw)
        : couriers_(couriers), to_(to), flaw_(flaw) {}

    [[nodiscard]] const SinkPlan& plan() const override { return to_.plan.sink; }
    [[nodiscard]] std::string_view identity() const override { return to_.plan.endpoint.url; }

    [[nodiscard]] std::optional<Refusal> closed() const override {
        if (flaw_.empty()) return std::nullopt;
        return Refusal{Reason::http_rule, std::string(flaw_)};
    }

    // Many servers read JSON whatever it is called, so Cedar does too.
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request) const override {
        json::Value described = describe_target(request.target);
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
        const Request& request = ticket_->request();
        std::string_view target = request.target;
        const std::string method(http::take_until(target, ' '));
        wants_content_ = method != "HEAD";
        // Without Accept-Encoding, a server may choose any.
        std::vector<std::string> lines{"Accept-Encoding: identity"};
        for (const auto& [name, value] : request.headers)
            lines.push_back(name + ": " + std::string(value.string()));
        transfer_.emplace(couriers_, couriers_.route(to_.plan.endpoint),
                          Transfer::Request{method, url_for(target), std::move(lines), request.body, true},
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
        note(flaw_);
        if (transfer_->secret_removed()) note("a secret was removed");
        if (!transfer_->failure().empty()) trouble_ = transfer_->trouble();
        transfer_.reset();
        return {.detail = detail};
    }

    // A stream is cut without a word, since a word would become a part of the download.
    [[nodiscard]] Response refusal(const Refusal& why, bool in_stream) const override {
        if (in_stream) return {};
        const std::string cause = why.reason == Reason::http_rule ? std::string(flaw_) : trouble_;
        const std::string message = explain(why.reason) + (cause.empty() ? "" : " (" + cause + ")");
        std::uint16_t status = info(why.reason).failure ? 502 : 403;
        if (why.reason == Reason::upstream_timeout) status = 504;
        return {status, "Content-Type: application/json\r\n",
                json::dump(json::Object{{"error", message}, {"reason", info(why.reason).word}}) + '\n'};
    }

private:
    // "/" is the configured URL itself, with or without its last slash.
    [[nodiscard]] std::string url_for(std::string_view target) const {
        const std::string& base = to_.plan.endpoint.url;
        if (target == "/" || target.starts_with("/?")) return base + std::string(target.substr(1));
        return base.substr(0, base.find_last_not_of('/') + 1).append(target);
    }

    // Each use of the ticket can end the call, and with it the transfer.
    void progress() {
        const bool ended = transfer_->done();
        if (ended && !transfer_->whole()) return ticket_->fail(Reason::upstream_error);
        if (streaming_) return relay(ended);

        const long status = transfer_->status();
        if (!ended && (!wants_content_ || status == 204 || status == 304)) return;
        std::optional<Response> response = reply_head();
        if (!response) {
            flaw_ = "a redirect to a URL that is no sink's";
            return ticket_->fail(Reason::http_rule);
        }
        if (ended) {
            response->body = take_content();
            return ticket_->answer(*response);
        }
        streaming_ = true;
        if (ticket_->open(*response)) relay(false);
    }

    void relay(bool last) {
        const std::string_view content = take_content();
        if (last) return ticket_->close(content);
        if (!content.empty()) std::ignore = ticket_->pass(content);
        taken_.clear();
    }

    // A redirect is never followed from here. The agent's client follows it, and that is a call of its own.
    [[nodiscard]] std::optional<Response> reply_head() const {
        Response head{static_cast<std::uint16_t>(transfer_->status())};
        const auto add = [&head](std::string_view name, std::string_view value) {
            if (!value.empty()) head.headers.append(name).append(": ").append(value).append("\r\n");
        };
        for (const std::string_view name : reply_headers) add(name, transfer_->header(name));
        if (!wants_content_) add("content-length", transfer_->header("content-length"));
        add("link", link_header());

        const std::string given = transfer_->header("location");
        const auto location = MUTATED(http_redirects) ? given : to_.links.location(given);
        if (!location && !given.empty() && head.status / 100 == 3) return std::nullopt;
        add("location", location.value_or(""));
        return head;
    }

    // Each <URL> of the Link header that leads to a sink, as the agent reaches it.
    [[nodiscard]] std::string link_header() const {
        const std::string given = transfer_->header("link");
        std::string rewritten;
        for (std::string_view rest = given; !rest.empty();) {
            rewritten += http::take_until(rest, '<');
            if (rest.empty()) break;
            const std::string_view url = http::take_until(rest, '>');
            rewritten += '<' + to_.links.location(url).value_or(std::string(url)) + '>';
        }
        return rewritten;
    }

    // Moves it to `taken_`, which outlasts the transfer.
    [[nodiscard]] std::string_view take_content() {
        if (has_links()) {
            unpassed_ += transfer_->body.view();
            transfer_->body.clear();
            taken_.append(to_.links.rewrite(unpassed_, transfer_->done()));
        } else {
            std::swap(taken_, transfer_->body);
        }
        return taken_.view();
    }

    // An index or a listing, not a file that is being downloaded.
    [[nodiscard]] bool has_links() const {
        const std::string declared = json::fold_case(transfer_->header("content-type"));
        const std::string type = declared.substr(0, declared.find_first_of("; "));
        return (type.ends_with("json") || type.ends_with("html")) &&
               transfer_->header("content-encoding").empty() &&
               !json::fold_case(transfer_->header("content-disposition")).starts_with("attachment");
    }

    Http& couriers_;
    const HttpSinks::Destination& to_;
    std::string_view flaw_;  // Why the rules refuse it, as fixed text.
    std::optional<Ticket> ticket_;
    std::optional<Transfer> transfer_;
    bool wants_content_ = true;
    bool streaming_ = false;
    Buffer taken_;
    std::string unpassed_, trouble_;
};

}  // namespace

HttpSinks::HttpSinks(const Plan& plan, Http& couriers) : couriers_(couriers) {
    for (const HttpSink& sink : plan.http) {
        std::vector<http::AllowRule> rules;
        for (const std::string& text : sink.allow) {
            if (auto rule = http::AllowRule::parse(text)) rules.push_back(std::move(*rule));
        }
        destinations_.push_back({sink, std::move(rules), http::Links(plan.http, sink)});
    }
}

Addressed HttpSinks::route(std::size_t index, std::string_view head, std::string_view body) {
    const Destination& to = destinations_.at(index);
    auto rebuilt = http::rebuild(head, body, to.rules);
    if (!rebuilt) return {std::make_unique<HttpCall>(couriers_, to, rebuilt.error())};
    // The courier adds the operator's headers, and the agent may not second them.
    for (const SecretHeader& fixed : to.plan.endpoint.headers) {
        std::erase_if(rebuilt->headers, [&fixed](const json::Member& given) {
            return given.key == json::fold_case(fixed.name);
        });
    }
    return {std::make_unique<HttpCall>(couriers_, to, ""),
            {.target = rebuilt->method + ' ' + rebuilt->target.text(),
             .headers = std::move(rebuilt->headers),
             .body = std::move(rebuilt->body)}};
}

}  // namespace cordon::gatewayd
