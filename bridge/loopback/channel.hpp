// A connection's bytes in the clear, whether or not the agent wraps them in TLS. Otherwise it is a Stream.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "bridge/loopback/tls.hpp"
#include "common/sys/loop.hpp"

namespace cordon::bridge {

class Channel {
public:
    // With `tls`, the first byte tells whether the agent speaks it.
    Channel(Fd socket, Tls* tls, std::function<void()> changed);

    [[nodiscard]] Buffer& input() { return session_ ? decrypted_ : socket_.input; }
    [[nodiscard]] bool is_secure() const { return session_ != nullptr; }

    void read(bool on) { socket_.read(on); }
    void read_now();
    void write(std::initializer_list<std::string_view> parts);
    // Tells the agent that no more will be written. Call it when there is no backlog.
    void finish();

    [[nodiscard]] bool ended() const { return session_ended_ || socket_.ended(); }
    [[nodiscard]] bool broken() const { return socket_.broken(); }
    [[nodiscard]] std::size_t backlog() const { return socket_.backlog(); }

private:
    void decrypt();
    void encrypt(std::string_view bytes);
    void send_records();

    Tls* offered_;  // Until the first byte.
    Session session_;
    bool session_ended_ = false;
    Buffer decrypted_;
    Stream socket_;
};

}  // namespace cordon::bridge
