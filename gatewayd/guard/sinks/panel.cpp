#include "gatewayd/guard/sinks/panel.hpp"

#include "gatewayd/guard/approvals.hpp"

namespace cordon::gatewayd {
namespace {

using terminal::Page;

constexpr Millis refresh_interval{250};
constexpr std::size_t most_texts = 200;

class View final : public Sink {
public:
    View(const SinkPlan& planned, std::function<void(std::string_view)> draw)
        : plan_(planned), draw_(std::move(draw)) {}

    [[nodiscard]] const SinkPlan& plan() const override { return plan_; }
    [[nodiscard]] std::string_view identity() const override { return "terminal"; }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& /*wanted*/) const override {
        return json::Object{{"text", request.body}};
    }
    [[nodiscard]] std::string detail() const override { return "panel"; }
    void dispatch(Ticket ticket) override {
        draw_(ticket.request().body);
        ticket.delivered();
    }
    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }
    [[nodiscard]] Response refusal(const Refusal& /*why*/, bool /*in_stream*/) const override { return {}; }

private:
    const SinkPlan& plan_;
    std::function<void(std::string_view)> draw_;
};

// Where the sink stands in the configuration.
std::string table_of(const Plan& plan, const std::string& alias) {
    for (const SinkPlan* sink : plan.sinks()) {
        if (sink->alias == alias) return sink->table();
    }
    return alias;
}

// Where the baseline has approvers, nobody decides for their own run.
bool operator_decides(const Plan& plan) {
    return !plan.baseline.approvers;
}

json::Value describe_run(const Guard& guard) {
    const PanelContents& panel = guard.panel;
    json::Array calls;
    for (const auto& call : guard.waiting()) {
        calls.emplace_back(json::Object{
            {"call", call->number()}, {"sink", call->sink().plan().alias}, {"reason", call->why_asked()}});
    }
    json::Array denials;
    for (const PanelContents::Denial& denial : panel.denials) {
        denials.emplace_back(json::Object{{"sink", denial.sink},
                                          {"table", table_of(guard.plan, denial.sink)},
                                          {"reason", denial.reason},
                                          {"rule", denial.rule},
                                          {"labels", denial.labels},
                                          {"detail", denial.detail},
                                          {"target", denial.target}});
    }
    json::Array texts;
    for (std::size_t number = panel.texts.size(); number-- > 0 && texts.size() < most_texts;)
        texts.emplace_back(json::Object{{"number", number}, {"title", panel.texts[number].title}});
    json::Value overview = json::Object{{"run", guard.plan.run},
                                        {"labels", guard.plan.names(guard.labels.held())},
                                        {"untrusted", guard.labels.untrusted()},
                                        {"decides", operator_decides(guard.plan)},
                                        {"calls", calls},
                                        {"denials", denials},
                                        {"remarks", json::Array(panel.remarks.begin(), panel.remarks.end())},
                                        {"texts", texts}};
    if (guard.plan.workspace) overview.set("changes", panel.changes);
    return overview;
}

}  // namespace

PanelLink::PanelLink(Guard& guard)
    : guard_(guard),
      screen_(Fd(terminal::guards_panel_slot), [this] { receive(); }),
      refresh_([this] { refresh(); }) {
    screen_.read(true);
    guard.handles.on_keep = [&panel = guard.panel](const std::string& handle, const hidden::Kept& value) {
        panel.texts.push_back({handle, value.origin->labels, [&value] { return value.text; }});
    };
}

void PanelLink::close() {
    closed_ = true;
    screen_.read(false);
    refresh_.stop();
}

// The screen's EOF needs no answer here: the inspector sees its death.
void PanelLink::receive() {
    Buffer& input = screen_.input;
    while (const auto message = terminal::decode(input.view())) {
        if (!closed_) obey(*message);
        input.consume(message->length());
    }
    if (input.size() > terminal::max_piece) close();
}

void PanelLink::obey(const terminal::Message& message) {
    const Page page = terminal::value_in<Page>(message.body).value_or(Page{});
    switch (message.kind) {
        case terminal::Kind::paused: return guard_.set_paused(true);
        case terminal::Kind::resumed: return guard_.set_paused(false);
        case terminal::Kind::panel_opened:
            overview_.clear();
            guard_.panel.changes = nullptr;
            guard_.panel.list_changes();
            return refresh_.start(Millis(0), refresh_interval);
        case terminal::Kind::panel_closed: return refresh_.stop();
        case terminal::Kind::page_wanted: return show(page);
        case terminal::Kind::approve: return decide(page, true);
        case terminal::Kind::deny: return decide(page, false);
        default: return close();
    }
}

void PanelLink::send(terminal::Kind kind, std::string_view body) {
    screen_.write({terminal::encode(kind, body)});
}

void PanelLink::refresh() {
    if (screen_.backlog() > 0) return;
    const json::Value overview = describe_run(guard_);
    if (const std::string text = json::dump(overview); std::exchange(overview_, text) != text)
        release(terminal::Kind::overview, overview, 0, {});
}

void PanelLink::release(terminal::Kind kind, const json::Value& content, LabelSet labels, json::Value name) {
    const auto draw = [this, kind](std::string_view text) { send(kind, text); };
    const auto hear = [this, kind, name = std::move(name)](const Message& message) {
        if (!message.refused) return;
        if (kind == terminal::Kind::page) asked_.reset();
        json::Value withheld = name;
        withheld.set("withheld", info(*message.refused).word);
        send(kind, json::dump(withheld));
    };
    const auto call = guard_.open(std::make_unique<View>(guard_.plan.terminal.value(), draw),
                                  {.body = json::dump(content), .labels = labels}, hear);
    call->start();
    // The panel cannot wait for an approval that would be given in the panel.
    if (call->state() == CallState::waiting) call->abort(Reason::approval_denied);
}

std::shared_ptr<Call> PanelLink::waiting_call(const Page& page) const {
    for (const auto& call : guard_.waiting()) {
        if (page.kind == Page::Kind::call && call->number() == page.number) return call;
    }
    return nullptr;
}

void PanelLink::show(const Page& page) {
    const json::Object name{{"page", page.number}, {"kind", std::to_underlying(page.kind)}};
    json::Value content;
    LabelSet labels = 0;
    asked_.reset();
    if (const auto call = waiting_call(page)) {
        content = describe_call(guard_, *call);
        labels = call->request().labels;
        asked_ = {page.number, call->why_asked()};
    } else if (page.kind == Page::Kind::text && std::cmp_less(page.number, guard_.panel.texts.size()) &&
               page.number >= 0) {
        const PanelContents::Text& text = guard_.panel.texts[page.number];
        content.set("text", text.read());
        labels = text.labels;
    }
    for (const auto& [key, value] : name) content.set(key, value);
    release(terminal::Kind::page, content, labels, name);
}

void PanelLink::decide(const Page& page, bool approved) {
    const auto call = waiting_call(page);
    const auto asked = std::exchange(asked_, std::nullopt);
    if (call && operator_decides(guard_.plan) && asked == std::pair(page.number, call->why_asked()))
        std::ignore = call->decide(approved, guard_.operator_uid);
    refresh();
}

}  // namespace cordon::gatewayd
