#include "gatewayd/guard/control_socket.hpp"

#include <sys/socket.h>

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
        (peer.uid != operator_uid_ && peer.uid != 0)) {
        return;
    }
    // The oldest makes way, so that forgotten connections can never keep a revocation out.
    if (clients_.size() >= max_operators) clients_.erase(clients_.begin());
    const std::uint64_t key = ++last_key_;
    clients_[key].stream.emplace(std::move(socket), [this, key] { hear(key); }).read(true);
}

void ControlSocket::hear(std::uint64_t key) {
    Client& client = clients_.at(key);
    Stream& stream = *client.stream;
    const std::size_t length = stream.input.line_length();
    const bool whole = length != std::string_view::npos || stream.ended() || stream.input.size() > max_update;
    if (!whole || std::exchange(client.heard, true)) return;
    stream.read(false);
    if (stream.input.empty()) {
        clients_.erase(key);
        return;
    }
    const auto update = json::parse(stream.input.view().substr(0, length));
    client.verdict =
        guard_.revise(update.value_or(json::Value()), [this, key] { defer([this, key] { answer(key); }); });
    client.revision = guard_.revision();
}

void ControlSocket::answer(std::uint64_t key) {
    const auto node = clients_.extract(key);
    if (node.empty()) return;
    Client& client = node.mapped();
    json::Value reply = json::Object{{"accepted", client.verdict.empty()}, {"revision", client.revision}};
    if (!client.verdict.empty()) reply.set("reason", client.verdict);
    if (guard_.abandoned() > 0) reply.set("abandoned", guard_.abandoned());
    client.stream->write({json::dump(reply), "\n"});
}

}  // namespace cordon::gatewayd
