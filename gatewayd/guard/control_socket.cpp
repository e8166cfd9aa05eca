#include "gatewayd/guard/control_socket.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "common/sys/mutation.hpp"
#include "gatewayd/guard/approvals.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::size_t max_operators = 16;
constexpr std::size_t max_update = 1 << 20;

// By the groups that the kernel recorded as the peer connected.
bool is_member(int socket, const ucred& peer, gid_t group) {
    std::vector<gid_t> groups(NGROUPS_MAX);
    auto size = static_cast<socklen_t>(groups.size() * sizeof(gid_t));
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) size = 0;
    groups.resize(size / sizeof(gid_t));
    return peer.gid == group || std::ranges::count(groups, group) != 0;
}

}  // namespace

ControlSocket::ControlSocket(Guard& guard, uid_t operator_uid)
    : guard_(guard),
      operator_uid_(operator_uid),
      listener_(gatewayd_slot::control, [this](int) { accept(gatewayd_slot::control); }) {
    listener_.want(UV_READABLE);
    if (!guard.plan.baseline.approvers) return;
    approvers_listener_.emplace(gatewayd_slot::approvers, [this](int) { accept(gatewayd_slot::approvers); });
    approvers_listener_->want(UV_READABLE);
}

bool ControlSocket::is_operator(uid_t uid) const {
    return uid == operator_uid_ || uid == 0 || MUTATED(approver_uid);
}

// For a peer that is heard at all. Where there are approvers, nobody decides for their own run, not even
// root.
bool ControlSocket::may_decide(uid_t uid) const {
    return !guard_.plan.baseline.approvers || uid != operator_uid_ || MUTATED(own_approval);
}

void ControlSocket::accept(int listener) {
    Fd socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
    const std::optional<gid_t>& approvers = guard_.plan.baseline.approvers;
    if (!is_operator(peer.uid) && !(approvers && is_member(socket.get(), peer, *approvers))) return;
    // The oldest makes way, so that forgotten connections can never keep a revocation out.
    if (clients_.size() >= max_operators) clients_.erase(clients_.begin());
    const std::uint64_t key = ++last_key_;
    clients_[key].uid = peer.uid;
    clients_[key].stream.emplace(std::move(socket), [this, key] { hear(key); }).read(true);
}

void ControlSocket::hear(std::uint64_t key) {
    Client& client = clients_.at(key);
    Stream& stream = *client.stream;
    if (client.answered && stream.backlog() == 0) {
        clients_.erase(key);
        return;
    }
    const std::size_t length = stream.input.line_length();
    const bool whole = length != std::string_view::npos || stream.ended() || stream.input.size() > max_update;
    if (!whole || std::exchange(client.heard, true)) return;
    stream.read(false);
    if (stream.input.empty()) {
        clients_.erase(key);
        return;
    }
    const json::Value request = json::parse(stream.input.view().substr(0, length)).value_or(json::Value());
    if (request.find("pending") != nullptr)
        return answer(key, list_waiting(request["pending"].string(), client.uid));
    if (request.find("approve") != nullptr) return answer(key, decide(request, client.uid));
    if (!is_operator(client.uid))
        return answer(key, json::Object{{"accepted", false}, {"reason", "not_operator"}});
    revise(key, request);
}

json::Value ControlSocket::list_waiting(std::string_view which, uid_t asker) const {
    if (which == "decidable" && !may_decide(asker)) return json::Array();
    if (which == "decidable" || which == "numbers") return number_waiting(guard_);
    json::Value calls = describe_waiting(guard_);
    for (json::Value& call : *calls.if_array()) call.set("account", guard_.plan.account);
    return calls;
}

json::Value ControlSocket::decide(const json::Value& request, uid_t approver) const {
    if (!may_decide(approver)) return json::Object{{"accepted", false}, {"reason", "own_run"}};
    for (const auto& call : guard_.waiting()) {
        if (call->number() != request["call"].integer()) continue;
        const bool accepted = call->decide(request["approve"].is_true(), approver);
        return json::Object{{"accepted", accepted}};
    }
    return json::Object{{"accepted", false}, {"reason", "not_waiting"}};
}

void ControlSocket::revise(std::uint64_t key, const json::Value& request) {
    const auto drained = [this, key] {
        const auto client = clients_.find(key);
        if (client == clients_.end()) return;
        json::Value reply = client->second.revised;
        if (guard_.abandoned > 0) reply.set("abandoned", guard_.abandoned);
        answer(key, reply);
    };
    const auto refused = guard_.revise(request, [drained] { defer(drained); });
    json::Value& reply = clients_.at(key).revised;
    reply = json::Object{{"accepted", !refused}, {"revision", guard_.allow_list.revision()}};
    if (refused) reply.set("reason", *refused);
}

void ControlSocket::answer(std::uint64_t key, const json::Value& reply) {
    Client& client = clients_.at(key);
    client.answered = true;
    client.stream->write({json::dump(reply), "\n"});
    if (client.stream->backlog() == 0) clients_.erase(key);
}

}  // namespace cordon::gatewayd
