#include "bridge/loopback/tls.hpp"

#include <algorithm>

#include "common/text/url.hpp"

namespace cordon::bridge {

Tls::Tls(std::string key_pem, std::string certificate_pem, std::vector<std::string> hosts)
    : key_pem_(std::move(key_pem)), certificate_pem_(std::move(certificate_pem)), hosts_(std::move(hosts)) {}

Session Tls::accept() {
    if (!context_ && !prepare()) return nullptr;
    Session session(SSL_new(context_.get()));
    if (!session) return nullptr;
    SSL_set_bio(session.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(session.get());
    return session;
}

bool Tls::prepare() {
    key_ = make_key();
    const Certificate for_sinks = authority_.emplace(key_pem_, certificate_pem_).issue(key_, hosts_);
    decltype(context_) context(SSL_CTX_new(TLS_server_method()));
    if (!for_sinks || !context || SSL_CTX_use_certificate(context.get(), for_sinks.get()) != 1 ||
        SSL_CTX_use_PrivateKey(context.get(), key_.get()) != 1)
        return false;
    SSL_CTX_set_options(context.get(), SSL_OP_CLEANSE_PLAINTEXT | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context.get(), 0);
    const auto on_hello = [](SSL* session, void* self) {
        return static_cast<const Tls*>(self)->choose_certificate(session) ? 1 : 0;
    };
    SSL_CTX_set_cert_cb(context.get(), on_hello, this);
    context_ = std::move(context);
    return true;
}

// A host that is no sink's gets a certificate too. Its client would otherwise blame TLS, and never read the
// refusal.
bool Tls::choose_certificate(SSL* session) const {
    const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    const auto wanted = parse_address(name != nullptr ? name : "", 443);
    if (!wanted || std::ranges::count(hosts_, wanted->host) != 0) return true;
    const Certificate own = authority_.value().issue(key_, {wanted->host});
    return own && SSL_use_certificate(session, own.get()) == 1;
}

}  // namespace cordon::bridge
