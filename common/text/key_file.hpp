#pragma once

#include <fcntl.h>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/keys.hpp"

namespace cordon {

// The key's 32 bytes. `origin` is the option or line that named the file. A Failure never quotes the file.
inline std::string read_key(const KeyForm& form, const std::string& path, std::string_view origin) {
    const auto text = read_file(AT_FDCWD, path, max_key_file);
    if (!text) reject("{}: cannot read {}: {}; `cordon keygen` makes a key", origin, path, last_error());
    if (auto key = form.from_pem(*text)) return std::move(*key);
    if (private_key_form.from_pem(*text)) reject("{}: {} is a private key; name its .pub file", origin, path);
    if (public_key_form.from_pem(*text))
        reject("{}: {} is a public key; name the private one, without .pub", origin, path);
    reject("{}: {} is not an unencrypted Ed25519 key in PEM; `cordon keygen` makes one", origin, path);
}

}  // namespace cordon
