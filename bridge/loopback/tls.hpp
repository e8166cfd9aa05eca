// The server's side of TLS, for an agent that speaks to a sink's https URL.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bridge/loopback/authority.hpp"

namespace cordon::bridge {

using Session = std::unique_ptr<SSL, Release<SSL_free>>;

class Tls {
public:
    Tls(std::string key_pem, std::string certificate_pem, std::vector<std::string> hosts);
    Tls(const Tls&) = delete;
    Tls& operator=(const Tls&) = delete;

    // It reads from one memory BIO and writes to another. Null if OpenSSL fails.
    [[nodiscard]] Session accept();

private:
    [[nodiscard]] bool prepare();
    [[nodiscard]] bool choose_certificate(SSL* session) const;

    std::string key_pem_, certificate_pem_;
    std::vector<std::string> hosts_;
    // These are made for the first connection, so that start-up does not wait for them.
    Key key_;
    std::optional<Authority> authority_;
    std::unique_ptr<SSL_CTX, Release<SSL_CTX_free>> context_;
};

}  // namespace cordon::bridge
