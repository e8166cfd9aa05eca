#include "gatewayd/guard/connections.hpp"

#include <algorithm>
#include <cstring>

#include "common/sys/mutation.hpp"

namespace cordon::gatewayd {
namespace {

constexpr int notes_per_turn = 16;
constexpr std::size_t max_unread_verdicts = 4096;
constexpr std::array<std::string_view, 6> dial_words{"",        "unresolved", "refused", "unreachable",
                                                     "timeout", "dialer_lost"};

}  // namespace

Connections::Connections(const Server& server, int socket, audit::Log& log)
    : server_(server), log_(log), relay_(Fd(socket), [this] { hear(); }), later_([this] { hear(); }) {
    relay_.read(true);
}

std::list<Connections> Connections::of(const Plan& plan, audit::Log& log) {
    std::list<Connections> all;
    for (std::size_t i = 0; i < plan.servers.size(); ++i) {
        if (!plan.servers[i].destinations.empty())
            all.emplace_back(plan.servers[i], relay::guard_slot(i), log);
    }
    return all;
}

// The relay is trusted no more than its server: its notes are taken a few at a time, and only as numbers.
void Connections::hear() {
    const auto has_note = [this] { return relay_.input.view().size() >= sizeof(relay::Note); };
    for (int i = 0; i < notes_per_turn && has_note(); ++i) {
        relay::Note note{};
        std::memcpy(&note, relay_.input.view().data(), sizeof note);
        relay_.input.consume(sizeof note);
        if (note.destination >= server_.destinations.size() || note.event > dial::Result::dialer_lost)
            continue;
        const std::string& destination = server_.destinations[note.destination];
        if (note.event == dial::Result::connected) {
            const auto verdict = static_cast<char>(judge(destination));
            relay_.write({std::string_view(&verdict, 1)});
        } else {
            note_failure(destination, note.event);
        }
    }
    if (has_note()) later_.start(Millis(1));
    relay_.read(!has_note() && relay_.backlog() < max_unread_verdicts);
}

relay::Verdict Connections::judge(const std::string& destination) {
    if (MUTATED(connection_row)) return relay::Verdict::allow;
    audit::Row row{.kind = audit::Kind::connection,
                   .sink = server_.name,
                   .decision = audit::Decision::allow,
                   .detail = destination};
    if (++asked_ <= relay::max_connections)
        return log_.append(row) ? relay::Verdict::allow : relay::Verdict::deny;
    if (asked_ == relay::max_connections + 1) {
        row.decision = audit::Decision::deny;
        row.reason = "too_many_connections";
        std::ignore = log_.append(row);
    }
    return relay::Verdict::deny;
}

void Connections::note_failure(const std::string& destination, dial::Result why) {
    if (failed_ >= std::min(asked_, relay::max_connections)) return;
    ++failed_;
    std::ignore = log_.append({.kind = audit::Kind::connection_failed,
                               .sink = server_.name,
                               .reason = dial_words.at(static_cast<std::size_t>(why)),
                               .detail = destination});
}

}  // namespace cordon::gatewayd
