#include "gatewayd/guard/sinks/tools.hpp"

#include "common/sys/mutation.hpp"
#include "gatewayd/guard/hidden/veil.hpp"
#include "gatewayd/mcp/closed_schema.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {

namespace {

class ToolCall final : public Sink {
public:
    ToolCall(const Plan& run_plan, std::size_t index, Shape shape, const Catalog& catalog,
             mcp::Client& client)
        : tool_(run_plan.tools.at(index)),
          server_(run_plan.servers.at(tool_.server)),
          index_(index),
          shape_(shape),
          catalog_(catalog),
          client_(client) {}

    [[nodiscard]] const SinkPlan& plan() const override { return tool_.sink; }
    [[nodiscard]] std::string_view identity() const override {
        return server_.endpoint ? server_.endpoint->url : server_.name;
    }

    [[nodiscard]] bool ready() const override { return *just_listed_ || client_.settled(); }

    // Some servers must be asked before every call, so a listing holds only for the turn in which it ends.
    void prepare(const std::function<void()>& done) override {
        client_.when_settled([just_listed = just_listed_, done] {
            *just_listed = true;
            done();
            *just_listed = false;
        });
    }

    [[nodiscard]] std::optional<Refusal> closed() const override {
        Refusal shut{Reason::tool_closed, std::string(catalog_.closed(index_))};
        if (catalog_.closed_for_good(index_)) return shut;
        if (!ready()) return std::nullopt;
        // A listing that failed, as when a key is refused, says nothing about a definition.
        if (!client_.greeted() || shut.note == "unlisted")
            return Refusal{Reason::upstream_error, client_.trouble()};
        if (!shut.note.empty()) return shut;
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Refusal> check(const Request& request) const override {
        if (mcp::keeps_within(catalog_.definition(index_)["inputSchema"], request.body) ||
            MUTATED(closed_schema))
            return std::nullopt;
        return Refusal{Reason::unknown_argument};
    }

    void dispatch(Ticket ticket) override {
        const std::string& checked = ticket.request().body;
        std::vector<std::string> headers;
        if (client_.mirrors()) {
            const json::Value schema = mcp::mirrored_part(catalog_.definition(index_)["inputSchema"]);
            if (schema.is_object()) mcp::mirror_arguments(schema, json::parse(checked).value(), headers);
        }
        // `stop` cancels the request, so no answer can come once this sink is gone.
        upstream_id_ = client_.call(tool_.sink.name, checked, std::move(headers),
                                    [this, ticket](mcp::Answer answer) { relay(ticket, std::move(answer)); });
    }

    Outcome stop(std::optional<Reason> /*why*/) override {
        client_.cancel(upstream_id_);
        return {.detail = trouble_};
    }

    [[nodiscard]] Response refusal(const Refusal& why, bool /*in_stream*/) const override {
        // The agent may be all that the operator is watching.
        const std::string& cause = trouble_.empty() ? why.note : trouble_;
        if (cause.contains("cordon login"))
            return {.body = refusal_reply(shape_, {why.reason, "Tell the user: " + cause + '.'})};
        return {.body = refusal_reply(shape_, why)};
    }

private:
    void relay(const Ticket& ticket, mcp::Answer answer) {
        if (answer) return relay_result(ticket, std::move(*answer));
        const mcp::Trouble& trouble = answer.error();
        trouble_ = trouble.detail;
        // An error's text is a response like any other, and passes the same checks.
        if (!trouble.error.is_null()) {
            hidden::Veil* const veil = ticket.veil();
            const json::Value error =
                veil != nullptr ? json::Object{{"message", veil->whole(trouble.error)}} : trouble.error;
            return ticket.answer({.body = error_reply(shape_, error)}, Reason::upstream_error);
        }
        ticket.fail(trouble.fault == mcp::Fault::too_large ? Reason::response_too_large
                                                           : Reason::upstream_error);
    }

    void relay_result(const Ticket& ticket, json::Value result) {
        if (json::Value* const content = result.find("content");
            content != nullptr && !content->folded().empty()) {
            // As deep as a `_meta` can be: in a resource, in a part, in the list.
            auto parts = json::parse(content->folded(), {.levels = 3, .values = max_values});
            if (!parts) return ticket.fail(Reason::response_too_large);
            *content = std::move(*parts);
        }
        if (hidden::Veil* const veil = ticket.veil()) result = veil->tool_result(std::move(result));
        ticket.answer({.body = result_reply(shape_, std::move(result))});
    }

    const Tool& tool_;
    const Server& server_;
    std::size_t index_;
    Shape shape_;
    const Catalog& catalog_;
    mcp::Client& client_;
    std::shared_ptr<bool> just_listed_ = std::make_shared<bool>(false);  // The listing may outlast the call.
    std::int64_t upstream_id_ = 0;
    std::string trouble_;  // Fixed text.
};

}  // namespace

Tools::Tools(const Plan& plan, audit::Log& log, Http& http) : plan_(plan), log_(log), catalog_(plan, log) {
    int slot = gatewayd_slot::first_server;
    for (const Server& server : plan.servers) {
        const std::size_t index = clients_.size();
        mcp::Client::Events events{
            [this, index] { catalog_.begin_listing(index); },
            [this, index](const json::Value& tool) { catalog_.see(index, tool, clients_[index].mirrors()); },
            [this, index](bool whole) { catalog_.end_listing(index, whole); }};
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

std::unique_ptr<Sink> Tools::sink(std::size_t tool, Shape shape) {
    return std::make_unique<ToolCall>(plan_, tool, shape, catalog_, clients_.at(plan_.tools.at(tool).server));
}

}  // namespace cordon::gatewayd
