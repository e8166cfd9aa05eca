#include "gatewayd/courier/connection.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace cordon::courier {
namespace {

// A buffer is wiped when it is freed, so a large one would be most of a small reply's cost.
constexpr std::size_t first_read = 16 << 10;

}  // namespace

Connection::Connection(Fd socket)
    : socket_(std::move(socket)),
      layers_(BIO_new_socket(socket_.get(), BIO_NOCLOSE), BIO_free_all),
      poll_(socket_.get(), [this](int) { std::function{ready}(); }) {}

bool Connection::secure(Trust& trust, const std::string& host) {
    SSL_CTX* context = trust.context();
    BIO* layer = context != nullptr ? BIO_new_ssl(context, 1) : nullptr;
    if (layer == nullptr) return false;
    layers_.reset(BIO_push(layer, layers_.release()));
    has_sent_ = false;
    SSL* session = nullptr;
    BIO_get_ssl(layer, &session);
    sessions_.push_back(session);

    // An address is checked as one, and is not announced as a server name.
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return true;
    const std::string name = host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    // To OpenSSL an empty name means any name, and one that starts with a dot any name below it.
    return !name.empty() && !name.starts_with('.') && SSL_set1_host(session, name.c_str()) == 1 &&
           SSL_set_tlsext_host_name(session, name.c_str()) == 1;
}

Connection::Io Connection::write(Buffer& unsent) {
    ERR_clear_error();  // One queue serves all connections, and an old error would be taken for this one's.
    std::size_t sent = 0;
    const bool moved = BIO_write_ex(layers_.get(), unsent.view().data(), unsent.size(), &sent) == 1;
    write_needs_input_ = !moved && BIO_should_retry(layers_.get()) && BIO_should_read(layers_.get());
    if (!moved) return stalled();
    has_sent_ = true;
    unsent.consume(sent);
    return Io::moved;
}

Connection::Io Connection::read(Buffer& input) {
    // A read could take the rest of the handshake, and nothing would be left to wake the write.
    if (write_needs_input_) return Io::blocked;
    ERR_clear_error();
    const std::size_t wanted = in_bulk_ ? max_data : first_read;
    const int got = BIO_read(layers_.get(), input.room(wanted).data(), static_cast<int>(wanted));
    in_bulk_ = got >= static_cast<int>(first_read);
    if (got > 0) {
        input.commit(static_cast<std::size_t>(got));
        return Io::moved;
    }
    // Anyone on the way can close a socket, so under TLS only the peer's own goodbye counts as the end.
    const bool ended =
        sessions_.empty() ? got == 0 : (SSL_get_shutdown(sessions_.back()) & SSL_RECEIVED_SHUTDOWN) != 0;
    return ended && ERR_peek_error() == 0 ? Io::ended : stalled();
}

Connection::Io Connection::stalled() {
    if (!BIO_should_retry(layers_.get())) return Io::failed;
    blocked_on_ |= BIO_should_write(layers_.get()) ? UV_WRITABLE : UV_READABLE;
    return Io::blocked;
}

void Connection::wait() {
    poll_.want(std::exchange(blocked_on_, 0));
}

End Connection::failure() const {
    for (const SSL* session : sessions_) {
        if (SSL_get_verify_result(session) != X509_V_OK) return End::certificate;
    }
    return sessions_.empty() || has_sent_ ? End::closed : End::tls;
}

}  // namespace cordon::courier
