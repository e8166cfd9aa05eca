#include "gatewayd/courier/trust.hpp"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <memory>

#include "common/http/bundles.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/courier/messages.hpp"

namespace cordon::courier {
namespace {

using cordon::http::max_bundle;
using cordon::http::system_bundles;

class Certificates {
public:
    explicit Certificates(std::string_view pem)
        : text_(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free) {}

    // Null at the end.
    std::unique_ptr<X509, void (*)(X509*)> next() {
        // Without a password, OpenSSL would ask for one on the terminal.
        std::array<char, 1> no_password{};
        return {PEM_read_bio_X509_AUX(text_.get(), nullptr, nullptr, no_password.data()), X509_free};
    }

private:
    std::unique_ptr<BIO, int (*)(BIO*)> text_;
};

}  // namespace

Trust::Trust(const std::string& ca_file) {
    // The host's crypto policy is in a file, which cannot be opened later.
    if (OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, nullptr) != 1)
        refuse("OpenSSL did not start; check its openssl.cnf");
    if (!ca_file.empty()) {
        bundle_ = without_bom(read_file(AT_FDCWD, ca_file, max_bundle).value_or(""));
        if (Certificates(bundle_).next()) return;
        reject("{}: ca_file must be a readable PEM certificate file of at most 4 MiB", ca_file);
    }
    for (const char* path : system_bundles) {
        bundle_ = read_file(AT_FDCWD, path, max_bundle).value_or("");
        if (bundle_.contains("CERTIFICATE-----")) return;
    }
    refuse("this host has no CA certificates; install ca-certificates, or set ca_file");
}

SSL_CTX* Trust::context() {
    if (context_ != nullptr) return context_;
    context_ = SSL_CTX_new(TLS_client_method());
    if (context_ == nullptr) return nullptr;
    SSL_CTX_set_verify(context_, SSL_VERIFY_PEER, nullptr);
    if (SSL_CTX_get_min_proto_version(context_) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context_, TLS1_2_VERSION);
    SSL_CTX_set_options(context_, SSL_OP_CLEANSE_PLAINTEXT);
    SSL_CTX_set_mode(context_, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    // Otherwise each record of a download takes two system calls. No more than two records, as OpenSSL 3.0
    // moves all that it holds after each.
    SSL_CTX_set_read_ahead(context_, 1);
    SSL_CTX_set_default_read_buffer_len(context_, 2 * SSL3_RT_MAX_PACKET_SIZE);

    X509_STORE* store = SSL_CTX_get_cert_store(context_);
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // An intermediate CA can be the anchor.
    Certificates certificates(bundle_);
    while (const auto certificate = certificates.next()) X509_STORE_add_cert(store, certificate.get());
    ERR_clear_error();  // The end of the text counts as an error.
    return context_;
}

}  // namespace cordon::courier
