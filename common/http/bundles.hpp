// Where distributions keep the certificate authorities that the host trusts.
#pragma once

#include <array>
#include <cstddef>

namespace cordon::http {

inline constexpr std::size_t max_bundle = 4 << 20;
inline constexpr std::array system_bundles{
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, Red Hat
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",  // SUSE
};

}  // namespace cordon::http
