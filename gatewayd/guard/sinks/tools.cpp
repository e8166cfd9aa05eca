#include "gatewayd/guard/sinks/tools.hpp"

#include <array>
#include <utility>

#include "common/protocol/mcp.hpp"
#include "common/protocol/wire.hpp"
#include "gatewayd/mcp/uri.hpp"

namespace cordon::gatewayd {
namespace {

// In the order of mcp::offers.
constexpr std::array makers{tool_call, prompt_call, resource_call};
static_assert(makers.size() == mcp::offers.size());

std::unexpected<TurnedAway> unfit(std::string_view message) {
    return std::unexpected(TurnedAway{"bad_request", {.body = rpc_error(mcp::invalid_params, message)}});
}

}  // namespace

Tools::Tools(const Plan& plan, audit::Log& log, Http& http) : plan_(plan), log_(log), catalog_(plan, log) {
    int slot = gatewayd_slot::first_server;
    for (const Server& server : plan.servers) {
        const std::size_t index = clients_.size();
        mcp::Client::Events events{[this, index] { catalog_.begin_listing(index); },
                                   [this, index](mcp::Offer offer, const json::Value& listed) {
                                       catalog_.see(index, offer, listed, clients_[index].mirrors());
                                   },
                                   [this, index](bool whole) { catalog_.end_listing(index, whole); }};
        for (const Tool& tool : plan.tools) {
            if (tool.server == index) events.wanted.insert(tool.offer);
        }
        clients_.emplace_back(server, plan.limits, std::move(events), [&](mcp::Receiver& receiver) {
            if (server.endpoint) return mcp::over_http(http, *server.endpoint, plan.limits.frame, receiver);
            Fd its_stdin(slot++);
            Fd its_stdout(slot++);
            return mcp::over_stdio(std::move(its_stdin), std::move(its_stdout), plan.limits.frame, receiver);
        });
    }
}

void Tools::greet(std::function<void()> done) {
    greeted_ = std::move(done);
    for (std::size_t i = 0; i < clients_.size(); ++i) starting_.insert(i);
    for (std::size_t i = 0; i < clients_.size(); ++i)
        clients_[i].when_settled([this, i] { note_started(i); });
    share_greeting_time();
    if (clients_.empty()) greeted_();
}

void Tools::note_started(std::size_t server) {
    starting_.erase(server);
    // A server that has run out of time must not win the others more of it.
    if (clients_[server].greeted()) share_greeting_time();
    if (!starting_.empty()) return;
    record_instructions();
    greeted_();
}

// Local servers start together and share the processors, so six may take six times as long as one.
void Tools::share_greeting_time() {
    const auto is_local = [this](std::size_t server) { return !plan_.servers[server].endpoint; };
    const auto competing = std::ranges::count_if(starting_, is_local);
    for (const std::size_t server : starting_) {
        if (is_local(server)) clients_[server].allow(plan_.limits.greeting * competing);
    }
}

// Only those of the first greeting count: later ones could be made of payload.
void Tools::record_instructions() {
    for (std::size_t i = 0; i < clients_.size(); ++i) {
        const Instructions& judged =
            instructions_.emplace_back(judge_instructions(plan_, i, clients_[i].instructions()));
        if (judged.status == "none") continue;
        const bool shown = !judged.text.empty();
        const Server& server = plan_.servers[i];
        std::ignore =
            log_.append({.kind = audit::Kind::instructions,
                         .sink = server.name,
                         .decision = shown ? audit::Decision::allow : audit::Decision::deny,
                         .reason = shown ? "" : judged.status,
                         .detail = server.instructions.empty() ? "unpinned" : server.instructions.c_str()});
    }
}

std::string Tools::instructions_for_agent() const {
    const auto is_shown = [](const Instructions& each) { return !each.text.empty(); };
    const bool several = std::ranges::count_if(instructions_, is_shown) > 1;
    std::string text;
    for (std::size_t i = 0; i < instructions_.size(); ++i) {
        if (!is_shown(instructions_[i])) continue;
        if (!text.empty()) text += "\n\n";
        if (several) text += "# " + plan_.servers[i].name + "\n\n";
        text += instructions_[i].text;
    }
    return text;
}

std::unique_ptr<Sink> Tools::sink(std::size_t tool, Shape shape, CallTerms terms) {
    const Tool& planned = plan_.tools.at(tool);
    return makers.at(std::to_underlying(planned.offer))(
        {plan_, tool, shape, catalog_, clients_.at(planned.server), forms_, std::move(terms)});
}

Routed Tools::route(std::size_t index, Shape shape, std::string arguments, std::string_view terms) {
    if (index == wire::uri_index) {
        const json::Value given = json::parse(arguments, {.levels = 1, .values = 8}).value_or(json::Value());
        const auto owner = mcp::sink_of_uri(plan_, given["uri"].string());
        if (!owner) {
            const Refusal why{Reason::uri_rule, std::string(owner.error())};
            return std::unexpected(TurnedAway{why, {.body = rpc_refusal(why)}});
        }
        index = *owner;
    }
    if (terms.empty()) return Addressed{sink(index, shape), {.body = std::move(arguments)}};

    const auto given = json::parse(terms, {.values = max_values});
    if (!given) return unfit("The answers are too large");
    CallTerms wanted{.progress = (*given)["progress"].is_true(), .forms = (*given)["forms"].is_true()};
    if (given->find("state") == nullptr)
        return Addressed{sink(index, shape, std::move(wanted)), {.body = std::move(arguments)}};

    wanted.form = (*given)["state"].string();
    const Form* const form = forms_.find(wanted.form);
    if (form == nullptr || form->sink != index || form->arguments != Request{.body = arguments}.digest())
        return unfit("No question is open for this requestState and these arguments");
    auto judged = with_answers(*form, arguments, (*given)["answers"]);
    if (!judged) return unfit("The answers do not fit the questions");
    wanted.arguments = std::move(arguments);
    return Addressed{sink(index, shape, std::move(wanted)), {.body = std::move(*judged)}};
}

}  // namespace cordon::gatewayd
