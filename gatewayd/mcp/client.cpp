#include "gatewayd/mcp/client.hpp"

#include "common/protocol/mcp.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::mcp {
namespace {

using json::Object;
using json::Value;

// A handshake server on stdio may ignore server/discover. If it was only slow, its answer still counts.
constexpr Millis probe_patience{1000};
// Some servers send nothing on a stream until they have news.
constexpr Millis listen_patience{250};
constexpr int max_pages = 1000;

Value client_info() {
    return Object{{"name", "cordon"}, {"version", CORDON_VERSION}};
}

std::string inside(const Value& object) {
    const std::string text = json::dump(object);
    return text.substr(1, text.size() - 2);
}

bool offers_modern(const Value& offer, std::string_view key = "supportedVersions") {
    return std::ranges::any_of(offer[key].array(),
                               [](const Value& version) { return version.string() == modern_version; });
}

}  // namespace

Client::Client(const Server& server, const Limits& limits, Events events,
               const std::function<std::unique_ptr<Transport>(Receiver&)>& connect)
    : server_(server),
      limits_(limits),
      events_(std::move(events)),
      transport_(connect(*this)),
      probe_timer_([this] { initialize(); }),
      listen_timer_([this] { list_first_page(); }),
      settle_timer_([this] { settle("it did not answer within limits.greeting"); }) {}

bool Client::mirrors() const {
    return server_.endpoint && version_ == modern_version;
}

void Client::when_settled(std::function<void()> then) {
    if (settled()) return then();
    waiting_.push_back(std::move(then));
    if (std::exchange(settling_, true)) return;
    settle_timer_.start(limits_.greeting);
    may_greet_again_ = greeted();
    greeted() ? start_listing() : greet();
}

void Client::greet() {
    version_.clear();
    late_discovery_ = {};
    transport_->use_session({});
    server_.era == Era::legacy ? initialize() : discover();
}

void Client::discover(bool may_retry) {
    if (!server_.endpoint && server_.era == Era::detect) probe_timer_.start(probe_patience);
    probe_ = request("server/discover", {}, true, [this, may_retry](Answer answer) {
        const bool fell_back = pending_.contains(step_);
        probe_timer_.stop();
        if (fell_back) {
            late_discovery_ = std::move(answer).value_or(Value());
        } else if (answer && offers_modern(*answer)) {
            adopt(modern_version, *answer);
            start_listing();
        } else if (!answer && answer.error().fault == Fault::revision_refused && may_retry) {
            discover(false);
        } else if (server_.era == Era::detect && gone_ && !answer) {
            settle(answer.error().detail + "; if server/discover made it fail, set mcp = \"legacy\"");
        } else if (server_.era == Era::modern) {
            settle(answer ? "it does not offer MCP 2026-07-28" : answer.error().detail);
        } else {
            initialize();
        }
    });
}

void Client::initialize() {
    const Value params = Object{
        {"protocolVersion", legacy_versions[0]}, {"capabilities", Object{}}, {"clientInfo", client_info()}};
    step_ = request("initialize", inside(params), false, [this](const Answer& answer) {
        // A stateless server that was slow to start may refuse this before it answers the probe.
        if (!answer && !gone_ && pending_.contains(probe_)) return;
        forget(probe_);
        if (!answer && offers_modern(late_discovery_)) {
            adopt(modern_version, late_discovery_);
            return start_listing();
        }
        if (!answer) return settle(answer.error().detail);
        const std::string_view version = (*answer)["protocolVersion"].string();
        if (!is_legacy(version)) return settle("it speaks no MCP revision that Cordon knows");
        adopt(version, *answer);
        transport_->use_session(version);
        notify("notifications/initialized", {}, [this] {
            if (settling_ && greeted()) start_listing();
        });
    });
}

void Client::adopt(std::string_view version, const Value& greeting) {
    version_ = version;
    announces_changes_ = greeting["capabilities"]["tools"]["listChanged"].is_true();
}

void Client::start_listing() {
    // Listening starts first, so that no change falls between the listing and it.
    bool opening = false;
    if (announces_changes_ && version_ != modern_version) {
        opening = transport_->listen();
    } else if (announces_changes_ && !pending_.contains(subscription_)) {
        subscription_ = request("subscriptions/listen", R"("notifications":{"toolsListChanged":true})", true,
                                [this](const Answer&) { on_deaf(); });
        opening = true;
    }
    opening ? listen_timer_.start(listen_patience) : list_first_page();
}

void Client::on_listening() {
    // A listing that did not wait for this may have been outdated unheard.
    if (listen_timer_.active()) return list_first_page();
    stale_ = true;
}

void Client::on_deaf() {
    on_listening();
    stale_ = true;
}

void Client::list_first_page() {
    listen_timer_.stop();
    // A server whose list changes, and which cannot say when, is asked before every call.
    stale_ = announces_changes_ && transport_->streamless();
    changed_ = false;
    events_.listing_began();
    list_page({}, 1);
}

void Client::list_page(const Value& cursor, int page) {
    forget(step_);
    const std::string members = cursor.is_string() ? "\"cursor\":" + json::dump(cursor) : "";
    step_ = request("tools/list", members, version_ == modern_version, [this, page](const Answer& answer) {
        // A stateless server has no session to lose, but may have come back as an older one.
        const bool restarted = !answer && (answer.error().fault == Fault::session_lost || mirrors());
        if (restarted && std::exchange(may_greet_again_, false)) return greet();
        if (!answer) return settle(answer.error().detail);
        if (!(*answer)["tools"].is_array() || page > max_pages)
            return settle("its tool list is malformed or endless");
        for (const Value& tool : (*answer)["tools"].array()) events_.listed(tool);
        if (const Value& next = (*answer)["nextCursor"]; next.is_string()) return list_page(next, page + 1);
        // Calls must not go on a list that the server has already outdated.
        if (changed_ && listed_before_) return start_listing();
        settle({});
    });
}

void Client::settle(std::string trouble) {
    if (!std::exchange(settling_, false)) return;
    probe_timer_.stop();
    listen_timer_.stop();
    settle_timer_.stop();
    forget(probe_);
    forget(step_);
    trouble_ = std::move(trouble);
    stale_ = stale_ || !trouble_.empty();
    events_.listing_ended(trouble_.empty());
    listed_before_ = true;
    for (const auto& then : std::exchange(waiting_, {})) then();
}

std::int64_t Client::call(std::string_view tool, std::string_view arguments, std::vector<std::string> headers,
                          std::function<void(Answer)> done) {
    if (mirrors()) headers.push_back(header_line("Mcp-Name", tool));
    std::string members = "\"name\":" + json::dump(tool) + ",\"arguments\":";
    return request("tools/call", members.append(arguments), version_ == modern_version, std::move(done),
                   std::move(headers));
}

void Client::cancel(std::int64_t id) {
    if (!pending_.contains(id)) return;
    forget(id);
    // In the stateless revision over HTTP, closing the response has said it.
    if (!mirrors() && !transport_->congested()) notify("notifications/cancelled", Object{{"requestId", id}});
}

std::int64_t Client::request(std::string_view method, std::string_view members, bool modern,
                             std::function<void(Answer)> done, std::vector<std::string> headers) {
    static const std::string meta =
        inside(Object{{"_meta", Object{{std::string(version_key), modern_version},
                                       {std::string(capabilities_key), Object{}},
                                       {std::string(client_key), client_info()}}}});
    Outgoing message{.id = ++last_id_, .headers = std::move(headers)};
    message.body.reserve(members.size() + meta.size() + 96);
    message.body.append(R"({"jsonrpc":"2.0","id":)")
        .append(std::to_string(last_id_))
        .append(R"(,"method":")");
    message.body.append(method).append(R"(","params":{)").append(members);
    if (modern) message.body.append(members.empty() ? "" : ",").append(meta);
    message.body += "}}";
    if (modern && server_.endpoint) {
        message.headers.push_back(header_line("MCP-Protocol-Version", modern_version));
        message.headers.push_back(header_line("Mcp-Method", method));
    }
    pending_[last_id_] = std::move(done);
    transport_->send(std::move(message));
    return last_id_;
}

void Client::notify(std::string_view method, const Value& params, std::function<void()> delivered) {
    Value message = Object{{"jsonrpc", "2.0"}, {"method", method}};
    if (params.is_object()) message.set("params", params);
    transport_->send({.body = json::dump(message), .delivered = std::move(delivered)});
}

void Client::forget(std::int64_t id) {
    if (pending_.erase(id) != 0) transport_->abandon(id);
}

void Client::on_message(Value message) {
    const Value id = message.take("id");
    const Value method = message.take("method");
    if (method.string() == "notifications/tools/list_changed") stale_ = changed_ = true;
    if (method.string() == "notifications/subscriptions/acknowledged") on_listening();
    if (method.string() == "notifications/cancelled" && pending_.contains(subscription_) &&
        std::as_const(message)["params"]["requestId"].integer() == subscription_) {
        forget(subscription_);
        on_deaf();
    }
    if (method.is_string()) {
        if (id.is_null() || transport_->congested()) return;
        Value reply = Object{{"jsonrpc", "2.0"}, {"id", id}};
        if (method.string() == "ping") {
            reply.set("result", Object{});
        } else {
            reply.set("error", Object{{"code", int{method_not_found}}, {"message", "Method not found"}});
        }
        return transport_->send({.body = json::dump(reply)});
    }
    const auto node = pending_.extract(id.integer().value_or(0));
    if (node.empty()) return;
    transport_->abandon(node.key());
    // Behind a balancer, one instance may refuse a revision that the server as a whole offers.
    if (const Value& error = std::as_const(message)["error"];
        error["code"].integer() == unsupported_version) {
        stale_ = true;
        const bool offered = offers_modern(error["data"], "supported");
        return node.mapped()(std::unexpected(
            Trouble{offered ? Fault::revision_refused : Fault::error, "it refused Cordon's MCP revision"}));
    }
    Value result = message.take("result");
    const Value& type = std::as_const(result)["resultType"];
    // An error's text stays here: it may quote the request. `input_required` asks for what is not offered.
    if (!result.is_object() || message.find("error") != nullptr ||
        (!type.is_null() && type.string() != "complete")) {
        return node.mapped()(std::unexpected(Trouble{Fault::error, "it answered with an error"}));
    }
    node.mapped()(std::move(result));
}

void Client::on_fault(std::int64_t id, Fault fault, std::string_view detail) {
    gone_ = gone_ || fault == Fault::gone;
    // The next call greets and lists again. The call that failed is never sent twice.
    if (fault == Fault::gone || fault == Fault::session_lost) version_.clear();
    if (server_.endpoint && fault == Fault::error) stale_ = true;
    if (gone_ && trouble_.empty()) trouble_ = detail;
    const std::int64_t last = id == every_request ? last_id_ : id;
    for (auto next = pending_.lower_bound(id); next != pending_.end() && next->first <= last;
         next = pending_.lower_bound(id)) {
        pending_.extract(next).mapped()(std::unexpected(Trouble{fault, std::string(detail)}));
    }
}

}  // namespace cordon::mcp
