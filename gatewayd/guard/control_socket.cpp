#include "gatewayd/guard/control_socket.hpp"

#include <sys/socket.h>

#include "common/sys/mutation.hpp"
#include "gatewayd/guard/approvals.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::size_t max_operators = 16;
constexpr std::size_t max_update = 1 << 20;

}  // namespace

ControlSocket::ControlSocket(Guard& guard, uid_t operator_uid)
    : guard_(guard),
      operator_uid_(operator_uid),
      listener_(gatewayd_slot::control, [this](int) { accept(); }) {
    listener_.want(UV_READABLE);
}

void ControlSocket::accept() {
    Fd socket(::accept4(gatewayd_slot::control, nullptr, nullptr, SOCK_NONBLOCK));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != operator_uid_ && peer.uid != 0 && !MUTATED(approver_uid))) {
        return;
    }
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
    if (request["pending"].string() == "numbers") return answer(key, number_waiting(guard_));
    if (request.find("pending") != nullptr) return answer(key, describe_waiting(guard_));
    if (request.find("approve") != nullptr) return answer(key, decide(request, client.uid));
    revise(key, request);
}

json::Value ControlSocket::decide(const json::Value& request, uid_t approver) const {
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
    reply = json::Object{{"accepted", !refused}, {"revision", guard_.gate.revision()}};
    if (refused) reply.set("reason", *refused);
}

void ControlSocket::answer(std::uint64_t key, const json::Value& reply) {
    Client& client = clients_.at(key);
    client.answered = true;
    client.stream->write({json::dump(reply), "\n"});
    if (client.stream->backlog() == 0) clients_.erase(key);
}

}  // namespace cordon::gatewayd
