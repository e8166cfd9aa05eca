#include "gatewayd/mcp/client.hpp"

#include "common/protocol/mcp.hpp"
#include "common/sys/pace.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::mcp {
namespace {

using greeting::Action;
using greeting::Event;
using json::Object;
using json::Value;

Value client_info() {
    return Object{{"name", "cordon"}, {"version", CORDON_VERSION}};
}

Value capabilities(bool forms) {
    return forms ? Object{{"elicitation", Object{{"form", Object{}}}}} : Object{};
}

std::string inside(const Value& object) {
    const std::string text = json::dump(object);
    return text.substr(1, text.size() - 2);
}

// Reads the whole of a value that `message_reading` left as text.
Value unfold(const Value& value) {
    if (value.folded().empty()) return value;
    return json::parse(value.folded()).value_or(Value());
}

bool offers_modern(const Value& versions) {
    return std::ranges::any_of(versions.array(),
                               [](const Value& version) { return version.string() == modern_version; });
}

Trouble trouble_of(Value error) {
    const std::int64_t code = error["code"].integer().value_or(0);
    if (code == unsupported_version) {
        const bool offered = offers_modern(unfold(error["data"])["supported"]);
        return {offered ? Fault::revision_refused : Fault::error, "it refused Cordon's MCP revision"};
    }
    // The detail goes into the audit, and a code of the server's own making could be made of payload.
    const bool standard = code == parse_error || (code >= -32603 && code <= invalid_request);
    return {Fault::error, standard ? "JSON-RPC error " + std::to_string(code) : "JSON-RPC error",
            std::move(error)};
}

Answer answer_of(Value message) {
    if (!message["error"].is_null()) return std::unexpected(trouble_of(message.take("error")));
    Value result = message.take("result");
    if (!result.is_object()) return std::unexpected(Trouble{Fault::error, "its result is not an object"});
    const Value& type = result["resultType"];
    if (!type.is_null() && type.string() != "complete" && !asks_for_input(result))
        return std::unexpected(Trouble{Fault::error, "its result has a type that Cordon does not know"});
    return result;
}

}  // namespace

Client::Client(const Server& server, const Limits& limits, Events events,
               const std::function<std::unique_ptr<Transport>(Receiver&)>& connect)
    : limits_(limits),
      elicitation_(server.elicitation),
      events_(std::move(events)),
      state_{.era = server.era, .remote = server.endpoint.has_value()},
      transport_(connect(*this)),
      timer_([this] { feed({Event::tick}); }) {}

bool Client::stateless() const {
    return state_.version == modern_version;
}

void Client::when_settled(std::function<void()> then) {
    if (settled()) return then();
    waiting_.push_back(std::move(then));
    feed({.event = Event::wanted, .limit = limits_.greeting});
}

void Client::allow(Millis limit) {
    feed({.event = Event::new_deadline, .limit = limit});
}

void Client::feed(greeting::Input input) {
    input.now = now();
    greeting::Step step = greeting::step(state_, input);
    state_ = step.next;
    if (const std::optional<Millis> due = greeting::next_tick(state_)) {
        timer_.start(std::max(*due - input.now, Millis(1)));
    } else {
        timer_.stop();
    }
    // Last, since an action may feed the next event at once.
    switch (step.action) {
        case Action::none: return;
        case Action::discover: return discover();
        case Action::initialize: return initialize();
        case Action::announce: return announce();
        case Action::listen: return listen();
        case Action::list: return list();
        case Action::list_more: return list_page();
        case Action::finish: return finish(std::move(step.trouble));
    }
}

void Client::discover() {
    transport_->use_session({});
    probe_id_ = request("server/discover", {}, true, [this](const Answer& answer) {
        if (!answer) {
            const bool refused = answer.error().fault == Fault::revision_refused;
            return feed({.event = refused ? Event::revision_refused : Event::probe_failed,
                         .trouble = answer.error().detail});
        }
        if (offers_modern(unfold((*answer)["supportedVersions"])))
            return take_greeting(Event::discovered, *answer);
        feed({.event = Event::probe_failed, .trouble = "it does not offer MCP 2026-07-28"});
    });
}

void Client::initialize() {
    transport_->use_session({});
    const Value params = Object{{"protocolVersion", legacy_versions[0]},
                                {"capabilities", capabilities(elicitation_)},
                                {"clientInfo", client_info()}};
    round_id_ = request("initialize", inside(params), false, [this](const Answer& answer) {
        if (answer) return take_greeting(Event::initialized, *answer);
        feed({.event = Event::initialize_failed, .trouble = answer.error().detail});
    });
}

void Client::take_greeting(Event event, const Value& answer) {
    instructions_ = answer["instructions"].string();
    const Value declared = unfold(answer["capabilities"]);
    const auto is_declared = [&](const OfferInfo& each) { return declared.find(each.plural) != nullptr; };
    offered_.clear();
    bool announces_changes = false;
    for (const OfferInfo& each : offers) {
        // Some servers have tools and do not say so. `pin` is shown tools that nobody has asked for yet.
        const bool is_wanted = events_.wanted.contains(each.offer);
        const bool is_covered = each.offer == Offer::tool ? is_wanted || is_declared(each) ||
                                                                std::ranges::none_of(offers, is_declared)
                                                          : is_wanted && is_declared(each);
        if (!is_covered) continue;
        offered_.push_back(each.offer);
        if (each.defined && declared[each.plural]["listChanged"].is_true()) announces_changes = true;
    }
    feed({.event = event,
          .version = answer["protocolVersion"].string(),
          .announces_changes = announces_changes});
}

void Client::announce() {
    forget(probe_id_);
    transport_->use_session(state_.version);
    notify("notifications/initialized", {}, [this] {
        // Many servers ask their questions on their own stream, and would wait for an answer in vain.
        if (elicitation_ && !state_.announces_changes) transport_->listen();
        feed({Event::announced});
    });
}

void Client::listen() {
    if (!stateless()) {
        if (transport_->listen()) return;
        return transport_->streamless() ? on_deaf() : on_listening();
    }
    if (pending_.contains(subscription_id_)) return on_listening();
    Value changes = Object{};
    for (const Offer offer : offered_) {
        if (info(offer).defined) changes.set(std::string(info(offer).plural) + "ListChanged", true);
    }
    subscription_id_ = request("subscriptions/listen", R"("notifications":)" + json::dump(changes), true,
                               [this](const Answer&) { on_deaf(); });
}

void Client::on_listening() {
    if (state_.announces_changes) feed({Event::listening});
}

void Client::on_deaf() {
    if (state_.announces_changes) feed({Event::deaf});
}

void Client::list() {
    events_.listing_began();
    cursor_ = {};
    unlisted_.clear();
    for (const Offer offer : offered_) {
        if (info(offer).defined) {
            unlisted_.push_back(offer);
        } else {
            events_.listed(offer, {});
        }
    }
    return unlisted_.empty() ? feed({Event::last_page}) : list_page();
}

void Client::list_page() {
    const std::string members = cursor_.is_string() ? "\"cursor\":" + json::dump(cursor_) : "";
    round_id_ = request(std::string(info(unlisted_.front()).plural) + "/list", members, stateless(),
                        [this](const Answer& answer) { take_page(answer); });
}

void Client::take_page(const Answer& answer) {
    if (!answer) return feed({.event = Event::list_failed, .trouble = answer.error().detail});
    const Offer offer = unlisted_.front();
    const Value definitions = unfold((*answer)[info(offer).plural]);
    if (!definitions.is_array()) return feed({Event::list_malformed});
    for (const Value& definition : definitions.array()) {
        pace();
        events_.listed(offer, definition);
    }
    cursor_ = (*answer)["nextCursor"];
    if (!cursor_.is_string()) unlisted_.erase(unlisted_.begin());
    feed({unlisted_.empty() ? Event::last_page : Event::page});
}

void Client::finish(std::string trouble) {
    forget(probe_id_);
    forget(round_id_);
    trouble_ = std::move(trouble);
    events_.listing_ended(trouble_.empty());
    for (const auto& then : std::exchange(waiting_, {})) then();
}

std::int64_t Client::request(std::string_view method, std::string_view members, bool modern,
                             std::function<void(Answer)> done, std::vector<std::string> headers) {
    const std::int64_t id = ++last_id_;
    const auto call = calls_.find(id);
    const Listener* const listener = call != calls_.end() ? &call->second.listener : nullptr;
    Value about;
    if (modern) {
        about.set(version_key, modern_version);
        about.set(capabilities_key, capabilities(listener != nullptr ? listener->takes_forms : elicitation_));
        about.set(client_key, client_info());
    }
    if (listener != nullptr && listener->progress) about.set("progressToken", id);
    const std::string meta = about.is_null() ? "" : R"("_meta":)" + json::dump(about);
    Outgoing message{.id = id, .is_call = listener != nullptr, .headers = std::move(headers)};
    std::string& body = message.body;
    body.reserve(members.size() + meta.size() + 96);
    body.append(R"({"jsonrpc":"2.0","id":)").append(std::to_string(id));
    body.append(R"(,"method":")").append(method);
    body.append(R"(","params":{)").append(members);
    if (!meta.empty()) body.append(members.empty() ? "" : ",").append(meta);
    body += "}}";
    if (modern && state_.remote) {
        message.headers.push_back(header_line("MCP-Protocol-Version", modern_version));
        message.headers.push_back(header_line("Mcp-Method", method));
    }
    pending_[id] = std::move(done);
    transport_->send(std::move(message));
    return id;
}

void Client::notify(std::string_view method, const Value& params, std::function<void()> delivered) {
    Value message = Object{{"jsonrpc", "2.0"}, {"method", method}};
    if (params.is_object()) message.set("params", params);
    transport_->send({.body = json::dump(message), .delivered = std::move(delivered)});
}

void Client::forget(std::int64_t id) {
    if (pending_.erase(id) != 0) transport_->abandon(id);
}

void Client::on_message(Value message, std::int64_t stream) {
    const Value id = message.take("id");
    if (const Value& method = message["method"]; method.is_string()) {
        if (id.is_null()) return on_notification(method.string(), message["params"]);
        if (method.string() == "elicitation/create" && on_question(id, message["params"], stream)) return;
        return on_request(method.string(), id);
    }
    const auto asker = pending_.extract(id.integer().value_or(0));
    if (asker.empty()) return;
    transport_->abandon(asker.key());
    if (message["error"]["code"].integer() == unsupported_version) feed({Event::list_uncertain});
    asker.mapped()(answer_of(std::move(message)));
}

void Client::on_notification(std::string_view method, const Value& params) {
    if (method == "notifications/progress") return on_progress(params);
    for (const Offer offer : offered_) {
        if (info(offer).defined &&
            method == "notifications/" + std::string(info(offer).plural) + "/list_changed")
            return feed({Event::list_changed});
    }
    if (method == "notifications/subscriptions/acknowledged") return on_listening();
    const bool unsubscribed = method == "notifications/cancelled" && pending_.contains(subscription_id_) &&
                              params["requestId"].integer() == subscription_id_;
    if (!unsubscribed) return;
    forget(subscription_id_);
    on_deaf();
}

void Client::on_request(std::string_view method, const Value& id) {
    if (transport_->congested()) return;
    Value reply = Object{{"jsonrpc", "2.0"}, {"id", id}};
    if (method == "ping") {
        reply.set("result", Object{});
    } else {
        reply.set("error", Object{{"code", int{method_not_found}}, {"message", "Method not found"}});
    }
    transport_->send({.body = json::dump(reply)});
}

void Client::on_fault(std::int64_t id, Fault fault, std::string_view detail) {
    if (fault == Fault::gone && state_.phase != greeting::Phase::gone) {
        if (trouble_.empty()) trouble_ = detail;
        feed({.event = Event::exited, .trouble = detail});
    }
    if (fault == Fault::session_lost) feed({Event::session_lost});
    if (fault == Fault::error && state_.remote) feed({Event::list_uncertain});

    // One at a time, since each callback may add or forget requests. Those that it adds are spared.
    const std::int64_t last = id == every_request ? last_id_ : id;
    while (true) {
        const auto next = pending_.lower_bound(id);
        if (next == pending_.end() || next->first > last) return;
        const auto asker = pending_.extract(next);
        asker.mapped()(std::unexpected(Trouble{fault, std::string(detail)}));
    }
}

}  // namespace cordon::mcp
