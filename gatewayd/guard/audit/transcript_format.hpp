// The layout of released/transcript, for the guard that writes it and the reader.
//
//   the magic line
//   a fresh secretstream key, in a sealed box for the auditor
//   the secretstream's header
//   records: a 4-byte little-endian length, then one secretstream message
//
// A message is "CALL PART\n" and the next bytes of that part. Anyone can seal a box, so what ties the file to
// the run is the audit: each `transcript` row has the file's length so far, and the BLAKE2b-256 of that much.
#pragma once

#include <cstdint>

#include "common/text/keys.hpp"
#include "common/text/printable.hpp"

namespace cordon::audit {

inline constexpr std::string_view transcript_magic = "cordon transcript 1\n";
inline constexpr std::size_t stream_key_size = crypto_secretstream_xchacha20poly1305_KEYBYTES;
inline constexpr std::size_t sealed_key_size = stream_key_size + crypto_box_SEALBYTES;
inline constexpr std::size_t stream_header_size = crypto_secretstream_xchacha20poly1305_HEADERBYTES;
inline constexpr std::size_t record_overhead = crypto_secretstream_xchacha20poly1305_ABYTES;
inline constexpr std::size_t length_size = 4;
inline constexpr std::size_t max_piece = 1 << 20;  // Of a part, in one record.

class RunningDigest {
public:
    RunningDigest() { crypto_generichash_init(&state_, nullptr, 0, crypto_generichash_BYTES); }

    void add(std::string_view bytes) {
        crypto_generichash_update(&state_, as_bytes(bytes), bytes.size());
        length_ += static_cast<std::int64_t>(bytes.size());
    }

    [[nodiscard]] std::int64_t length() const { return length_; }

    [[nodiscard]] std::string hex() const {
        crypto_generichash_state copy = state_;
        std::string digest(crypto_generichash_BYTES, '\0');
        crypto_generichash_final(&copy, as_buffer(digest), digest.size());
        return to_hex(digest);
    }

private:
    crypto_generichash_state state_{};
    std::int64_t length_ = 0;
};

}  // namespace cordon::audit
