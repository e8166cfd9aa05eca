#include "gatewayd/courier/redactor.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "common/http/target.hpp"
#include "common/json/json.hpp"
#include "gatewayd/courier/messages.hpp"

namespace cordon::courier {
namespace {

// A shorter one is a local server's placeholder, and could be any word.
constexpr std::size_t shortest_secret = 8;
// More than two pieces take in their longest spelling.
constexpr std::size_t reach = Redactor::max_kept_back / 2;

constexpr std::string_view common_word_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.*\\%";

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

}  // namespace

Redactor::Redactor(const std::vector<std::string>& secrets, std::size_t piece) {
    for (const char c : common_word_characters) word_characters_.at(static_cast<unsigned char>(c)) = true;
    for (const std::string_view secret : secrets) {
        if (is_placeholder(secret)) continue;
        // In "Token abc", the last word may be the secret. A JWT shares all but its signature with others.
        std::string_view core = secret.substr(secret.rfind(' ') + 1);
        if (core.starts_with("eyJ")) core.remove_prefix(core.rfind('.') + 1);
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
    for (std::size_t at = 0; at < secret.size(); at += piece)
        pieces_.emplace_back(secret.substr(std::min(at, secret.size() - piece), piece));
}

bool Redactor::holds_piece(std::string_view word) const {
    const auto found_in = [this](std::string_view text) {
        return std::ranges::any_of(pieces_, [text](const std::string& piece) {
            return ::memmem(text.data(), text.size(), piece.data(), piece.size()) != nullptr;
        });
    };
    return found_in(word) || ((word.contains('\\') || word.contains('%')) && found_in(unescaped(word)));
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
