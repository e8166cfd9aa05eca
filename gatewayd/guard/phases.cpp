#include "gatewayd/guard/phases.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include "gatewayd/guard/doubts.hpp"

namespace cordon::gatewayd {
namespace {

namespace slot = gatewayd_slot;

// Both fit within closing_grace, after which gatewayd is killed.
constexpr Millis verdict_patience{1500};
constexpr Millis farewell_patience{400};

// For `check` and `pin`.
json::Value describe(const Plan& plan, const Policy& policy, const Tools& tools) {
    json::Array servers;
    for (const mcp::Client& client : tools.clients()) {
        const Instructions& given = tools.instructions(servers.size());
        const json::Value instructions = json::Object{{"status", given.status}, {"digest", given.digest}};
        servers.emplace_back(json::Object{
            {"version", client.version()}, {"trouble", client.trouble()}, {"instructions", instructions}});
    }
    json::Array listed;
    for (std::size_t i = 0; i < plan.tools.size(); ++i) {
        listed.emplace_back(
            json::Object{{"closed", tools.catalog().closed(i)}, {"digest", tools.catalog().last_seen(i)}});
    }
    std::vector<std::string> doubts = doubt_names(plan, policy);
    std::ranges::move(doubt_attributes(plan, policy, tools.catalog()), std::back_inserter(doubts));
    return json::Object{{"servers", servers},
                        {"tools", listed},
                        {"unaliased", tools.catalog().unaliased()},
                        {"doubts", json::Array(doubts.begin(), doubts.end())}};
}

}  // namespace

Run::Run(const Plan& plan, const Policy& policy, audit::Log& log, Http& http, uid_t operator_uid)
    : plan_(plan),
      policy_(policy),
      log_(log),
      guard_(plan, policy, log),
      session_(plan, guard_, log, http, [this](Ending why) { end(why); }),
      control_(guard_, operator_uid),
      input_(slot::input, plan.limits.input,
             [this](std::string_view bytes, int error) { take_input(bytes, error); }),
      inspector_(slot::orders, [this](int) { hear_inspector(); }),
      watcher_(slot::from_watcher, [this](int) { hear_watcher(); }),
      verdict_overdue_([this] { end(Ending::agent_exited); }),
      leave_([this] {
          if (telemetry_) telemetry_->flush();
          const bool busy = (telemetry_ && telemetry_->busy()) ||
                            std::ranges::any_of(session_.tools().clients(), [](const mcp::Client& client) {
                                return client.transport().busy();
                            });
          if (!busy || now() >= leave_by_) std::_Exit(0);
      }) {
    if (!plan.telemetry || plan.rehearsal) return;
    telemetry_.emplace(http, *plan.telemetry, plan.run);
    log.on_row = [this](const audit::Cells& cells, std::string_view hash) { telemetry_->add(cells, hash); };
}

void Run::start(const Confined& /*proof*/) {
    bool written = log_.append({.kind = "start", .detail = plan_.run});
    if (plan_.policy_files)
        written = written && log_.append({.kind = "policy", .detail = "sha256:" + policy_.digest()});
    if (!written || !guard_.begin())
        return give_up(Ending::refused,
                       "cannot write audit.db; free some space, or choose another --state-dir");
    send_byte(slot::notices, signal_byte::configured);
    inspector_.want(UV_READABLE);
    watcher_.want(UV_READABLE);
    session_.tools().greet([this] { greeted(); });
}

void Run::greeted() {
    hear_inspector();  // A server that it has just killed is not at fault.
    if (phase_ != Phase::greeting) return;
    if (plan_.rehearsal) write_all(slot::result, json::dump(describe(plan_, policy_, session_.tools())));
    for (std::size_t i = 0; i < plan_.servers.size() && !plan_.rehearsal; ++i) {
        const Server& server = plan_.servers[i];
        const mcp::Client& client = session_.tools().clients()[i];
        if (!client.greeted()) {
            return give_up(Ending::refused,
                           fmt::format("server {} did not greet: {}; `cordon check` shows more", server.name,
                                       client.trouble()));
        }
        const std::string evidence = server.endpoint         ? "remote"
                                     : server.sha256.empty() ? "unmeasured"
                                                             : "sha256:" + server.sha256;
        std::ignore = log_.append(
            {.kind = "server", .sink = server.name, .detail = evidence + " mcp:" + client.version()});
    }
    for (const std::string& doubt : doubt_attributes(plan_, policy_, session_.tools().catalog())) {
        if (!plan_.rehearsal) write_all(STDERR_FILENO, printable("cordon: warning: " + doubt) + '\n');
    }
    phase_ = Phase::ready;
    session_.welcome();
    send_byte(slot::notices, signal_byte::ready);
}

void Run::hear_inspector() {
    const int heard = receive_byte(slot::orders);
    if (heard == no_byte_yet) return;
    if (heard == signal_byte::admit && phase_ == Phase::ready && !plan_.rehearsal) {
        phase_ = Phase::admitted;
        return input_.start();
    }
    end(is_ending(heard) ? static_cast<Ending>(heard) : Ending::inspector_lost);
}

void Run::hear_watcher() {
    const int heard = receive_byte(slot::from_watcher);
    if (heard == no_byte_yet) return;
    watcher_.want(0);
    hear_inspector();  // Its word counts first: it may be the one that killed the watcher.
    if (heard != static_cast<int>(Ending::agent_exited)) {
        return end(is_ending(heard) ? static_cast<Ending>(heard) : Ending::watcher_lost);
    }
    // Only the inspector learns the agent's exit status.
    verdict_overdue_.start(verdict_patience);
}

void Run::take_input(std::string_view bytes, int error) {
    if (phase_ != Phase::admitted) return;
    if (error == EFBIG) {
        return give_up(Ending::bad_input, fmt::format("the input is larger than {} bytes; raise limits.input",
                                                      plan_.limits.input));
    }
    if (error != 0) return give_up(Ending::bad_input, "the input cannot be read; pass a file with --input");
    std::string line;
    if (plan_.protocol != Protocol::text) {
        bytes = without_bom(bytes);
        const auto value = json::parse(bytes);
        if (!value) {
            const bool utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
            return give_up(Ending::bad_input,
                           fmt::format("input, {}; {}", json::explain(value.error(), bytes),
                                       utf16 ? "it is UTF-16, so save it as UTF-8"
                                             : "give one JSON value, or set agent.protocol = \"text\""));
        }
        bytes = line = json::dump(*value);
    }
    const std::string labels = plan_.names(plan_.input_label);
    const std::string digest = audit::KeyedDigest().add(bytes).hex();
    if (!log_.append({.kind = "admit", .labels = labels, .bytes = bytes.size(), .digest = digest})) {
        return give_up(Ending::refused,
                       "cannot write audit.db; free some space, or choose another --state-dir");
    }
    session_.admit(bytes);
    send_byte(slot::agent_gate, signal_byte::admit);
}

void Run::give_up(Ending why, std::string_view message) {
    write_all(STDERR_FILENO, fmt::format("cordon: {}\n", printable(message)));
    end(why);
}

void Run::end(Ending why) {
    if (std::exchange(phase_, Phase::closing) == Phase::closing) return;
    // The cause goes out before the EOF that it explains, and both before any work that could stall.
    send_byte(slot::notices, why);
    inspector_.want(0);
    watcher_.want(0);
    session_.close();
    guard_.close(why);
    leave_by_ = now() + farewell_patience;
    defer([this] {
        for (const mcp::Client& client : session_.tools().clients()) client.transport().end_session();
        leave_.start(Millis(0), Millis(2));
    });
}

}  // namespace cordon::gatewayd
