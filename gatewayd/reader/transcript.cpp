#include "gatewayd/reader/transcript.hpp"

#include <endian.h>

#include <charconv>

#include "common/text/failure.hpp"

namespace cordon::reader {
namespace {

std::optional<std::string> unseal(std::string_view box, std::string_view seed) {
    std::array<unsigned char, crypto_sign_PUBLICKEYBYTES> signing_public{};
    std::array<unsigned char, crypto_sign_SECRETKEYBYTES> signing_secret{};
    std::array<unsigned char, crypto_box_PUBLICKEYBYTES> box_public{};
    std::array<unsigned char, crypto_box_SECRETKEYBYTES> box_secret{};
    std::string key(audit::stream_key_size, '\0');
    crypto_sign_seed_keypair(signing_public.data(), signing_secret.data(), as_bytes(seed));
    crypto_sign_ed25519_sk_to_curve25519(box_secret.data(), signing_secret.data());
    if (crypto_sign_ed25519_pk_to_curve25519(box_public.data(), signing_public.data()) != 0 ||
        crypto_box_seal_open(as_buffer(key), as_bytes(box), box.size(), box_public.data(),
                             box_secret.data()) != 0) {
        return std::nullopt;
    }
    return key;
}

}  // namespace

bool TranscriptCheck::matches(const StoredRow& row) {
    const std::int64_t length = row.number(Column::bytes);
    while (digest_.length() < length) {
        const std::string bytes =
            file_.read(digest_.length(), std::min<std::size_t>(length - digest_.length(), audit::max_piece));
        if (bytes.empty()) return false;
        digest_.add(bytes);
    }
    return digest_.length() == length && digest_.hex() == row.text(Column::digest);
}

TranscriptReader::TranscriptReader(const StoredFile& file, std::string_view seed) : file_(file) {
    if (file.missing())
        reject("this run has no transcript; leave out --key, or add [transcript] for the next run");
    if (file.unreadable()) reject("cannot read {}", file.why_unreadable());
    const auto take = [this](std::size_t count) {
        std::string bytes = file_.read(position_, count);
        position_ += static_cast<std::int64_t>(count);
        return bytes;
    };
    const std::string magic = take(audit::transcript_magic.size());
    const std::string box = take(audit::sealed_key_size);
    const std::string header = take(audit::stream_header_size);
    if (magic != audit::transcript_magic || header.size() != audit::stream_header_size)
        reject(
            "the transcript is damaged, or has a format newer than this Cordon knows; see `cordon audit "
            "verify`");
    const auto key = unseal(box, seed);
    if (!key)
        reject("--key does not open this transcript; name the private key of the run's transcript.recipient");
    crypto_secretstream_xchacha20poly1305_init_pull(&stream_, as_bytes(header), as_bytes(*key));
}

std::optional<TranscriptReader::Piece> TranscriptReader::next(std::int64_t end) {
    std::uint32_t length = 0;
    file_.read(position_, audit::length_size).copy(reinterpret_cast<char*>(&length), sizeof length);
    length = le32toh(length);
    const std::int64_t start = position_ + static_cast<std::int64_t>(audit::length_size);
    if (length < audit::record_overhead || length > 2 * audit::max_piece || start + length > end)
        return std::nullopt;
    const std::string record = file_.read(start, length);
    std::string message(length - audit::record_overhead, '\0');
    if (crypto_secretstream_xchacha20poly1305_pull(&stream_, as_buffer(message), nullptr, nullptr,
                                                   as_bytes(record), record.size(), nullptr, 0) != 0) {
        return std::nullopt;
    }
    const std::size_t space = message.find(' ');
    const std::size_t newline = message.find('\n');
    if (newline == message.npos || space > newline) return std::nullopt;
    Piece piece{.part = message.substr(space + 1, newline - space - 1), .bytes = message.substr(newline + 1)};
    std::from_chars(message.data(), message.data() + space, piece.call);
    position_ = start + length;
    return piece;
}

}  // namespace cordon::reader
