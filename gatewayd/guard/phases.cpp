#include "gatewayd/guard/phases.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "common/protocol/closing.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/guard/audit/facts.hpp"

namespace cordon::gatewayd {
namespace {

namespace slot = gatewayd_slot;

// Longer than the inspector waits for the agent's exit status.
constexpr Millis verdict_timeout = status_timeout + Millis(1000);
// For the last telemetry export and the end of remote sessions. It fits within closing_grace.
constexpr Millis farewell_timeout{400};

constexpr std::array<std::string_view, 4> asked_words{"in mid-run", "after its input ended", "after SIGTERM",
                                                      "after SIGKILL"};

}  // namespace

Run::Run(const Plan& plan, const Parts& parts, const Policy& policy, audit::Log& log, Http& http,
         uid_t operator_uid)
    : plan_(plan),
      parts_(parts),
      policy_(policy),
      log_(log),
      guard_(plan, policy, log),
      session_(plan, guard_, log, http, [this](Ending why) { end(why); }),
      control_(guard_, operator_uid),
      server_stderr_(guard_, session_.outlets(), [this] { leave_when_saved(); }),
      inspector_(slot::orders, [this](int) { hear_inspector(); }),
      watcher_(slot::watcher, [this](int) { hear_watcher(); }),
      overdue_([this] { leave(); }),
      farewell_([this] { exit_when_idle(); }),
      servers_running_(
          std::ranges::count_if(plan.servers, [](const Server& each) { return !each.endpoint; })) {
    guard_.operator_uid = operator_uid;
    parts.prepare(session_);
    log.on_failure = [this] { defer([this] { end(Ending::audit_failed); }); };
    if (!plan.telemetry) return;
    telemetry_.emplace(http, *plan.telemetry, log);
    log.on_row = [this](const audit::Cells& cells, std::string_view hash) { telemetry_->add(cells, hash); };
}

void Run::start(const Confined& /*proof*/) {
    bool written = log_.append({.kind = audit::Kind::start, .detail = plan_.run}) && audit::chain_facts(log_);
    if (plan_.policy_files)
        written =
            written && log_.append({.kind = audit::Kind::policy, .detail = "sha256:" + policy_.digest()});
    if (!written || !guard_.begin())
        return give_up(Ending::refused,
                       "cannot write audit.db; free some space, or choose another --state-dir");
    send_byte(slot::notices, signal_byte::configured);
    inspector_.want(UV_READABLE);
    watcher_.want(UV_READABLE);
    session_.tools().greet([this] { greeted(); });
}

void Run::greeted() {
    // If the inspector is ending the run, it may have killed a server, which must not be blamed for that.
    hear_inspector();
    if (phase_ != Phase::greeting) return;
    if (const auto failure = parts_.review_servers(guard_, session_.tools()))
        return failure->message.empty() ? end(failure->ending) : give_up(failure->ending, failure->message);
    phase_ = Phase::ready;
    session_.welcome();
    send_byte(slot::notices, signal_byte::ready);
}

void Run::hear_inspector() {
    using enum Phase;
    using Kind = Order::Kind;
    struct Permit {
        Kind kind;
        Phase from, to;
        void (Run::*obey)(const Order&);
    };
    // Every order, and the phases in which it may come. `admit` leaves its phase, so it works once.
    static constexpr std::array permits{
        Permit{Kind::admit, ready, ready, &Run::admit},
        Permit{Kind::server_exit, serving, saving, &Run::note_server_exit},
        Permit{Kind::cause, greeting, saving, &Run::hear_cause},
        Permit{Kind::save, stopping, stopping, &Run::save},
        Permit{Kind::leave, stopping, stopping, &Run::hear_verdict},
    };
    if (phase_ == leaving) return;
    const Order order = OrderPacket().receive(slot::orders, admission_);
    if (order.kind == Kind::none) return;
    const auto* permit = std::ranges::find(permits, order.kind, &Permit::kind);
    if (permit == permits.end() || phase_ < permit->from || phase_ > permit->to)
        return end(Ending::internal_error);
    (this->*permit->obey)(order);
}

void Run::hear_watcher() {
    const Ending cause = cause_in(receive_byte(slot::watcher), Ending::watcher_lost);
    if (cause == Ending::running) return;
    // The inspector's cause counts first, since the inspector may be the one that killed the watcher.
    hear_inspector();
    if (phase_ < Phase::stopping) end(cause);
}

void Run::admit(const Order& /*order*/) {
    if (!parts_.admits_input || !admission_.input) return end(Ending::internal_error);
    if (!audit::chain_facts(log_)) return end(Ending::audit_failed);
    phase_ = Phase::serving;
    input_.emplace(admission_.input.get(), plan_.limits.input,
                   [this](std::string bytes, int error) { take_input(std::move(bytes), error); });
    input_->start();
}

void Run::take_input(std::string bytes, int error) {
    if (phase_ != Phase::serving) return;
    if (error == EFBIG) {
        return give_up(Ending::bad_input, fmt::format("the input is larger than {} bytes; raise limits.input",
                                                      plan_.limits.input));
    }
    if (error != 0) return give_up(Ending::bad_input, "the input cannot be read; pass a file with --input");
    if (plan_.protocol == Protocol::frames) {
        bytes.erase(0, bytes.size() - without_bom(bytes).size());
        if (const auto fault = json::minify(bytes)) {
            const bool utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
            return give_up(Ending::bad_input,
                           fmt::format("input, {}; {}", json::explain(*fault, bytes),
                                       utf16 ? "it is UTF-16, so save it as UTF-8"
                                             : "give one JSON value, or set agent.protocol = \"text\""));
        }
    }
    const std::string labels = plan_.names(plan_.input_label);
    const std::string digest = audit::KeyedDigest().add(bytes).hex();
    if (!log_.append(
            {.kind = audit::Kind::admit, .labels = labels, .bytes = bytes.size(), .digest = digest})) {
        return give_up(Ending::refused,
                       "cannot write audit.db; free some space, or choose another --state-dir");
    }
    if (plan_.workspace || plan_.home) {
        collection_.emplace(guard_, [this](Ending outcome) { hear_collection(outcome); });
        if (!collection_->begin()) return end(Ending::audit_failed);
    }
    if (plan_.protocol == Protocol::terminal) panel_.emplace(guard_);
    if (plan_.ports) ports_.emplace(guard_);
    session_.admit(bytes);
    server_stderr_.start();
    send_byte(admission_.gate.get(), signal_byte::admit);
}

void Run::give_up(Ending why, std::string_view message) {
    write_all(STDERR_FILENO, fmt::format("cordon: {}\n", printable(message)));
    end(why);
}

void Run::note_server_exit(const Order& order) {
    const bool as_asked = order.asked == Asked::end_of_input && order.status == 0;
    if (!as_asked) {
        const std::string detail =
            fmt::format("status {} {}", order.status, asked_words.at(static_cast<std::size_t>(order.asked)));
        std::ignore = log_.append({.kind = audit::Kind::server_exit,
                                   .sink = plan_.servers.at(order.server).name,
                                   .detail = detail});
    }
    if (order.asked == Asked::sigkill) ending_ = prevailing(ending_, Ending::server_killed);
    --servers_running_;
    leave_when_saved();
}

void Run::end(Ending cause) {
    if (phase_ == Phase::leaving) return;
    ending_ = prevailing(ending_, cause);
    if (phase_ < Phase::stopping) {
        // The cause goes out before the EOF that it explains, and both before any work that could stall.
        send_byte(slot::notices, cause);
        send_byte(slot::watcher, cause);
        watcher_.want(0);
        const bool admitted = std::exchange(phase_, Phase::stopping) == Phase::serving;
        session_.close();
        if (panel_) panel_->close();
        if (ports_) ports_->close();
        if (!admitted) return leave();
        stopped_at_ = now();
        overdue_.start(verdict_timeout);
    }
    if (!is_orderly(cause)) leave();
}

void Run::hear_verdict(const Order& order) {
    ending_ = prevailing(ending_, order.ending);
    leave();
}

void Run::save(const Order& order) {
    ending_ = prevailing(ending_, order.ending);
    phase_ = Phase::saving;
    // Early enough that the last row is written before the supervisors' deadline.
    const Millis term = closing_term(plan_.workspace || plan_.home) - closing_grace;
    overdue_.start(std::max(stopped_at_ + term - now(), Millis(0)));
    if (collection_) collection_->finish();
    end_sessions();
    leave_when_saved();
}

void Run::hear_collection(Ending outcome) {
    if (phase_ != Phase::saving) return end(outcome);
    ending_ = prevailing(ending_, outcome);
    defer([this] { leave_when_saved(); });
}

void Run::leave_when_saved() {
    const bool collected = !collection_ || collection_->finished();
    if (phase_ == Phase::saving && servers_running_ == 0 && collected && server_stderr_.drained()) leave();
}

void Run::end_sessions() {
    if (std::exchange(sessions_ended_, true)) return;
    for (const mcp::Client& client : session_.tools().clients()) client.transport().end_session();
}

void Run::leave() {
    if (std::exchange(phase_, Phase::leaving) == Phase::leaving) return;
    inspector_.want(0);
    if (log_.tally().audit_failed != 0) ending_ = prevailing(ending_, Ending::audit_failed);
    if (session_.lost_a_result() && ending_ == Ending::completed) ending_ = Ending::result_denied;
    // The time for closing may have run out before the work was saved, or before every server had ended.
    if (collection_ && collection_->holds_unsaved_work() && ending_ == Ending::completed)
        ending_ = Ending::changes_lost;
    if (servers_running_ > 0 && ending_ == Ending::completed) ending_ = Ending::server_killed;
    guard_.close(ending_);
    exit_by_ = now() + farewell_timeout;
    defer([this] {
        end_sessions();
        farewell_.start(Millis(0), Millis(2));
    });
}

void Run::exit_when_idle() {
    if (telemetry_) telemetry_->flush();
    const auto is_busy = [](const mcp::Client& client) { return client.transport().busy(); };
    const bool busy =
        (telemetry_ && telemetry_->busy()) || std::ranges::any_of(session_.tools().clients(), is_busy);
    if (!busy || now() >= exit_by_) std::_Exit(0);
}

}  // namespace cordon::gatewayd
