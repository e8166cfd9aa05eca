#include "bridge/loopback/channel.hpp"

#include <openssl/err.h>
#include <sys/socket.h>

#include <string>
#include <utility>

namespace cordon::bridge {

Channel::Channel(Fd socket, Tls* tls, std::function<void()> changed)
    : offered_(tls), socket_(std::move(socket), [this, tell = std::move(changed)] {
          decrypt();
          tell();
      }) {}

void Channel::read_now() {
    socket_.read_now();
    decrypt();
}

void Channel::decrypt() {
    Buffer& received = socket_.input;
    if (received.empty()) return;
    if (Tls* tls = std::exchange(offered_, nullptr);
        tls != nullptr && received.view()[0] == SSL3_RT_HANDSHAKE)
        session_ = tls->accept();
    if (!session_) return;
    if (session_ended_) return received.clear();

    ERR_clear_error();  // One queue serves all connections, and an old error would be taken for this one's.
    BIO_write(SSL_get_rbio(session_.get()), received.view().data(), static_cast<int>(received.size()));
    received.clear();
    constexpr int record = SSL3_RT_MAX_PLAIN_LENGTH;
    int got = 0;
    while ((got = SSL_read(session_.get(), decrypted_.room(record).data(), record)) > 0)
        decrypted_.commit(static_cast<std::size_t>(got));
    session_ended_ = SSL_get_error(session_.get(), got) != SSL_ERROR_WANT_READ;
    send_records();
}

void Channel::write(std::initializer_list<std::string_view> parts) {
    if (!session_) return socket_.write(parts);
    // Each record costs the client a turn of its loop, so small parts share one.
    std::string joined;
    for (const std::string_view part : parts) {
        if (joined.size() + part.size() <= SSL3_RT_MAX_PLAIN_LENGTH) {
            joined += part;
            continue;
        }
        encrypt(std::exchange(joined, {}));
        encrypt(part);
    }
    encrypt(joined);
    send_records();
}

void Channel::encrypt(std::string_view bytes) {
    if (!bytes.empty() && SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0)
        session_ended_ = true;
}

void Channel::send_records() {
    BIO* records = SSL_get_wbio(session_.get());
    char* bytes = nullptr;
    const auto size = static_cast<std::size_t>(BIO_get_mem_data(records, &bytes));
    if (size == 0) return;
    socket_.write({{bytes, size}});
    BIO_reset(records);
}

void Channel::finish() {
    if (session_) {
        SSL_shutdown(session_.get());
        send_records();
    }
    ::shutdown(socket_.fd(), SHUT_WR);
}

}  // namespace cordon::bridge
