#include "gatewayd/courier/redactor.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "common/http/target.hpp"
#include "common/json/json.hpp"
#include "common/text/keys.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/courier/messages.hpp"

namespace cordon::courier {
namespace {

// A shorter one is a local server's placeholder, and could be any word.
constexpr std::size_t shortest_secret = 8;
// More than two pieces take in their longest spelling.
constexpr std::size_t reach = Redactor::max_kept_back / 2;

// Public, and as long as a whole piece. The other providers' prefixes are shorter.
constexpr std::string_view bedrock_prefix = "bedrock-api-key-";

constexpr std::string_view common_word_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_+/.*\\%";

// Local servers want some key and check none. Their manuals suggest ones made of these words, such as
// "lm-studio" and "sk-no-key-required", which models therefore know and repeat.
constexpr auto placeholder_words = std::to_array<std::string_view>(
    {"abc123",  "any",       "anything", "api",         "apikey",   "changeme",   "cpp",
     "dummy",   "empty",     "fake",     "here",        "ignored",  "irrelevant", "jan",
     "key",     "llama",     "llamacpp", "llamafile",   "lm",       "lmstudio",   "local",
     "localai", "localhost", "na",       "need",        "needed",   "no",         "nokey",
     "none",    "not",       "ollama",   "placeholder", "required", "sk",         "studio",
     "token",   "unused",    "used",     "vllm",        "whatever", "your"});

bool is_placeholder(std::string_view secret) {
    std::string words = json::fold_case(secret);
    std::ranges::replace_if(words, [](char c) { return c == '_' || c == '.' || c == ' '; }, '-');
    for (std::string_view rest = words; !rest.empty();) {
        const std::string_view word = http::take_until(rest, '-');
        const bool is_filler =
            word.empty() || word.find_first_not_of(word[0]) == word.npos;  // As in "sk-xxxx".
        if (!is_filler && std::ranges::count(placeholder_words, word) == 0) return false;
    }
    return true;
}

// The byte that `text` spells if it starts with `lead` and two hex digits.
std::optional<char> escaped_byte(std::string_view text, std::string_view lead) {
    if (!text.starts_with(lead) || text.size() < lead.size() + 2) return std::nullopt;
    const std::string_view digits = text.substr(lead.size(), 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) return std::nullopt;
    return static_cast<char>(byte);
}

// Every backslash goes, so that JSON inside a JSON string reads the same.
std::string unescaped(std::string_view text) {
    std::string plain;
    while (!text.empty()) {
        char next = text[0];
        std::size_t length = 1;
        if (const auto in_json = escaped_byte(text, "\\u00")) {
            next = *in_json;
            length = 6;
        } else if (const auto in_url = escaped_byte(text, "%")) {
            next = *in_url;
            length = 3;
        }
        if (next != '\\') plain += next;
        text.remove_prefix(length);
    }
    return plain;
}

// Each stands for this piece and no other slice of the secret, or one that is known would help to guess the
// next.
std::set<std::string> encodings_of(std::string_view piece) {
    std::string hex = to_hex(piece);
    std::set<std::string> all{std::string(piece), hex};
    for (char& digit : hex) digit = static_cast<char>(std::toupper(digit));
    all.insert(hex);
    // Base64 takes three bytes at a time. A character at either end that shares bits with a neighbour is left
    // off.
    for (const std::size_t before : {0, 1, 2}) {
        const std::size_t first = (before * 8 + 5) / 6;
        const std::size_t end = (before + piece.size()) * 8 / 6;
        std::string text = to_base64(std::string(before, '\0').append(piece)).substr(first, end - first);
        all.insert(text);
        std::ranges::replace(text, '+', '-');
        std::ranges::replace(text, '/', '_');
        all.insert(text);
    }
    return all;
}

std::uint64_t opening_of(std::string_view text) {
    std::uint64_t bytes = 0;
    static_assert(sizeof bytes <= shortest_secret);
    std::memcpy(&bytes, text.data(), sizeof bytes);
    return bytes;
}

// Fibonacci hashing, to 16 bits.
std::size_t hash_of(std::uint64_t opening) {
    return opening * 0x9e3779b97f4a7c15 >> 48;
}

}  // namespace

Redactor::Redactor(const std::vector<std::string>& secrets, std::size_t piece) {
    for (const char c : common_word_characters) word_characters_.at(static_cast<unsigned char>(c)) = true;
    for (const std::string_view secret : secrets) {
        if (is_placeholder(secret)) continue;
        // In "Token abc", the last word may be the secret. A JWT shares all but its signature with others.
        std::string_view core = secret.substr(secret.rfind(' ') + 1);
        if (core.starts_with("eyJ")) core.remove_prefix(core.rfind('.') + 1);
        if (core.starts_with(bedrock_prefix)) core.remove_prefix(bedrock_prefix.size());
        if (core.size() < shortest_secret) core = secret;
        add_pieces(core, piece);
        if (unescaped(core) != core) add_pieces(unescaped(core), piece);
    }
}

void Redactor::add_pieces(std::string_view secret, std::size_t piece) {
    if (secret.size() < shortest_secret) return;
    for (const unsigned char c : secret) word_characters_.at(c) = true;
    piece = std::min(piece, secret.size());
    shortest_piece_ = std::min(shortest_piece_, piece);
    for (std::size_t at = 0; at < secret.size(); at += piece) {
        for (const std::string& text :
             encodings_of(secret.substr(std::min(at, secret.size() - piece), piece))) {
            pieces_.emplace(opening_of(text), text);
            openings_.set(hash_of(opening_of(text)));
        }
    }
}

bool Redactor::holds_as_it_is(std::string_view text) const {
    for (; text.size() >= shortest_piece_; text.remove_prefix(1)) {
        const std::uint64_t opening = opening_of(text);
        if (!openings_[hash_of(opening)]) continue;
        for (auto [each, end] = pieces_.equal_range(opening); each != end; ++each) {
            if (text.starts_with(each->second)) return true;
        }
    }
    return false;
}

bool Redactor::holds_piece(std::string_view text) const {
    if (holds_as_it_is(text)) return true;
    if (!text.contains('\\') && !text.contains('%')) return false;
    // A URL that is a parameter of another has been escaped twice.
    const std::string plain = unescaped(text);
    return holds_as_it_is(plain) || (plain.contains('%') && holds_as_it_is(unescaped(plain)));
}

void Redactor::filter(std::string_view bytes, bool last, Buffer& out) {
    if (pieces_.empty()) return out.append(bytes);
    // The bytes hold the rest of the kept word, then whole words, then the start of the next to keep.
    std::size_t begin = 0, end = bytes.size();
    while (begin < end && in_word(bytes[begin])) ++begin;
    while (!last && end > begin && in_word(bytes[end - 1])) --end;
    kept_.append(bytes.substr(0, begin));
    if (last || begin < end) {
        filter_words(kept_, out);
        filter_words(bytes.substr(begin, end - begin), out);
        kept_ = bytes.substr(end);
    }

    // A word without end must not fill the memory.
    if (kept_.size() <= max_kept_back) return;
    kept_is_tainted_ = kept_is_tainted_ || holds_piece(kept_);
    removed_ = removed_ || kept_is_tainted_;
    const std::size_t settled = kept_.size() - reach;
    if (!kept_is_tainted_) out.append(std::string_view(kept_).substr(0, settled));
    kept_.erase(0, settled);
}

// Where the next word begins that is long enough to hold a piece, or the end.
std::size_t Redactor::find_long_word(std::string_view text, std::size_t from) const {
    const auto is_in_word = [this](char c) { return in_word(c); };
    const auto length = static_cast<std::ptrdiff_t>(shortest_piece_);
    const auto run = std::ranges::search_n(text.substr(from), length, true, {}, is_in_word);
    return run.begin() - text.begin();
}

// The text ends where a word ends.
void Redactor::filter_words(std::string_view text, Buffer& out) {
    std::size_t passed = 0;
    for (std::size_t at = find_long_word(text, 0); at < text.size(); at = find_long_word(text, at)) {
        const std::size_t begin = at;
        while (at < text.size() && in_word(text[at])) ++at;
        const std::string_view word = text.substr(begin, at - begin);
        if (!std::exchange(kept_is_tainted_, false) && !holds_piece(word)) continue;
        removed_ = true;
        out.append(text.substr(passed, begin - passed));
        out.append(removed_word);
        // Backslashes at the end stay, since they may escape a quote that follows.
        passed = begin + word.find_last_not_of('\\') + 1;
    }
    out.append(text.substr(passed));
}

std::string Redactor::filter_whole(std::string_view text) {
    Buffer out;
    filter(text, true, out);
    return std::string(out.view());
}

}  // namespace cordon::courier
