// Ed25519 keys in the PEM files that `cordon keygen` and `openssl genpkey` write, and base64.
#pragma once

#include <sodium.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cordon {

inline const unsigned char* as_bytes(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

inline unsigned char* as_buffer(std::string& text) {
    return reinterpret_cast<unsigned char*>(text.data());
}

inline std::string to_base64(std::string_view bytes) {
    std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    sodium_bin2base64(text.data(), text.size(), as_bytes(bytes), bytes.size(),
                      sodium_base64_VARIANT_ORIGINAL);
    text.pop_back();
    return text;
}

inline std::optional<std::string> from_base64(std::string_view text) {
    std::string bytes(text.size(), '\0');
    std::size_t size = 0;
    if (sodium_base642bin(as_buffer(bytes), bytes.size(), text.data(), text.size(), " \t\r\n", &size, nullptr,
                          sodium_base64_VARIANT_ORIGINAL) != 0) {
        return std::nullopt;
    }
    bytes.resize(size);
    return bytes;
}

inline constexpr std::size_t key_size = 32;
inline constexpr std::size_t max_key_file = 16 << 10;

// For this one algorithm the DER is a fixed prefix and the key's 32 bytes (RFC 8410).
struct KeyForm {
    std::string_view title, prefix;

    [[nodiscard]] std::string line(std::string_view which) const {
        return "-----" + std::string(which) + ' ' + std::string(title) + "-----";
    }

    [[nodiscard]] std::string to_der(std::string_view key) const { return std::string(prefix).append(key); }

    [[nodiscard]] std::string to_pem(std::string_view key) const {
        return line("BEGIN") + '\n' + to_base64(to_der(key)) + '\n' + line("END") + '\n';
    }

    [[nodiscard]] std::optional<std::string> from_pem(std::string_view text) const {
        const std::size_t begin = text.find(line("BEGIN"));
        if (begin == text.npos) return std::nullopt;
        text.remove_prefix(begin + line("BEGIN").size());
        const std::size_t end = text.find(line("END"));
        if (end == text.npos) return std::nullopt;
        const auto der = from_base64(text.substr(0, end));
        if (!der || der->size() != prefix.size() + key_size || !der->starts_with(prefix)) return std::nullopt;
        return der->substr(prefix.size());
    }
};

inline constexpr KeyForm public_key_form{"PUBLIC KEY",
                                         {"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12}};
// Its 32 bytes are the seed.
inline constexpr KeyForm private_key_form{
    "PRIVATE KEY", {"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16}};

}  // namespace cordon
