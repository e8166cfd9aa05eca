// Takes secrets out of a stream of bytes. The whole word that holds a secret, or a piece of one, becomes
// "[removed]", also in base64 or hex, however it is escaped for JSON or a URL, and wherever the stream is
// cut.
//
// An agent may have its own text echoed, so what is removed must not help it to guess. Pieces are fixed
// slices of the secret: with a sliding window, each known part would reveal the next character. And neither
// how much of a word goes nor how much is kept back depends on which characters matched.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/sys/buffer.hpp"

namespace cordon::courier {

class Redactor {
public:
    // Errors quote the ends of a key. Other text may well quote a provider's public prefix, as
    // "sk-ant-api03-".
    static constexpr std::size_t piece_in_errors = 8, piece_in_content = 16;
    // Of a word that goes on, no more than this is still unsearched.
    static constexpr std::size_t max_kept_back = 1024;

    Redactor(const std::vector<std::string>& secrets, std::size_t piece);

    // Appends what can be passed on. A word that may go on is kept back until `last`.
    void filter(std::string_view bytes, bool last, Buffer& out);
    [[nodiscard]] std::string filter_whole(std::string_view text);

    [[nodiscard]] bool has_secrets() const { return !pieces_.empty(); }
    [[nodiscard]] bool removed() const { return removed_; }

    [[nodiscard]] bool holds_piece(std::string_view text) const;
    [[nodiscard]] bool in_word(char c) const { return word_characters_.at(static_cast<unsigned char>(c)); }
    [[nodiscard]] std::size_t shortest_piece() const { return shortest_piece_; }

private:
    void add_pieces(std::string_view secret, std::size_t piece);
    void filter_words(std::string_view text, Buffer& out);
    [[nodiscard]] std::size_t find_long_word(std::string_view text, std::size_t from) const;
    [[nodiscard]] bool holds_as_it_is(std::string_view text) const;

    // Each piece in each encoding, by its first eight bytes. The set has a hash of those, so that a download
    // is searched once for all of them, and nearly every place in it is ruled out by one bit.
    std::multimap<std::uint64_t, std::string> pieces_;
    std::bitset<1 << 16> openings_;
    std::size_t shortest_piece_ = piece_in_content;
    std::array<bool, 256> word_characters_{};
    std::string kept_;
    bool kept_is_tainted_ = false;  // A piece was found in the part of its word that has been dropped.
    bool removed_ = false;
};

}  // namespace cordon::courier
