// A certificate authority for one run. Only that run's sandbox trusts it, and its key is never stored.
#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::bridge {

template <auto release>
struct Release {
    void operator()(auto* object) const { release(object); }
};
using Key = std::unique_ptr<EVP_PKEY, Release<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, Release<X509_free>>;

// Null if OpenSSL fails, as is whatever else these return.
[[nodiscard]] Key make_key();

class Authority {
public:
    Authority(std::string_view key_pem, std::string_view certificate_pem);

    // A server's certificate for `key`, valid for these names and numeric addresses.
    [[nodiscard]] Certificate issue(const Key& key, const std::vector<std::string>& hosts) const;

private:
    Key key_;
    Certificate certificate_;
};

// The role `cordon-bridge authority`: writes a new authority to its two slots, and ends. It reads nothing.
[[nodiscard]] int make_authority();

}  // namespace cordon::bridge
