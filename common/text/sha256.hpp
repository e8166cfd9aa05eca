#pragma once

#include <sodium.h>

#include <string>
#include <string_view>

#include "common/text/printable.hpp"

namespace cordon {

class Sha256 {
public:
    Sha256() { crypto_hash_sha256_init(&state_); }

    Sha256& add(std::string_view bytes) {
        crypto_hash_sha256_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()),
                                  bytes.size());
        return *this;
    }

    [[nodiscard]] std::string hex() {
        std::string digest(crypto_hash_sha256_BYTES, '\0');
        crypto_hash_sha256_final(&state_, reinterpret_cast<unsigned char*>(digest.data()));
        return to_hex(digest);
    }

private:
    crypto_hash_sha256_state state_{};
};

}  // namespace cordon
