#include "gatewayd/guard/cedar/lexer.hpp"

#include <algorithm>
#include <charconv>

#include "common/text/printable.hpp"
#include "gatewayd/guard/cedar/unicode.hpp"

namespace cordon::cedar {
namespace {

constexpr std::string_view word_characters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view digit_characters = word_characters.substr(0, 10);
constexpr std::string_view two_character_symbols[] = {"==", "!=", "<=", ">=", "&&", "||", "::"};

const char* explain_stray(char character) {
    switch (character) {
        case '?': return "templates are not supported: write an entity in place of the slot";
        case '=': return "a single = is not an operator: write ==";
        case '&': return "a single & is not an operator: write &&";
        case '|': return "a single | is not an operator: write ||";
        case '\'': return "single quotes do not make a string: use double quotes";
        case '#': return "# does not start a comment: write //";
        case '/':
        case '%':
            return "Cedar has no division, remainder or block comment: multiply instead, or comment with //";
        default: return "this character can appear only in a string or a comment: remove or quote it";
    }
}

// `text` starts with the character. A space of another width counts, since it looks like the plain one.
bool is_invisible(Character character, std::string_view text) {
    const std::string_view bytes = text.substr(0, character.size);
    constexpr char32_t blank_braille = 0x2800;
    return visible(bytes) != bytes || (character.code > 0x7f && is_blank(character.code)) ||
           character.code == blank_braille;
}

std::optional<char32_t> read_hex(std::string_view digits) {
    std::uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, 16);
    if (error != std::errc{} || end != digits.end()) return std::nullopt;
    return code;
}

// Consumes what follows a backslash, which is never nothing.
std::optional<char32_t> take_escape(std::string_view& text) {
    const char letter = text.front();
    text.remove_prefix(1);
    if (const std::size_t at = std::string_view("nrt0\\'\"").find(letter); at != std::string_view::npos) {
        return U"\n\r\t\0\\'\""[at];
    }
    if (letter == 'x' && text.size() >= 2) {
        const auto code = read_hex(text.substr(0, 2));
        text.remove_prefix(2);
        return code && *code < 0x80 ? code : std::nullopt;
    }
    const std::size_t close = text.find('}');
    if (letter != 'u' || !text.starts_with('{') || text.starts_with("{_") ||
        close == std::string_view::npos) {
        return std::nullopt;
    }
    std::string digits(text.substr(1, close - 1));
    text.remove_prefix(close + 1);
    std::erase(digits, '_');
    const auto code = read_hex(digits);
    return code && digits.size() <= 6 && is_scalar(*code) ? code : std::nullopt;
}

}  // namespace

Lexer::Lexer(std::string_view source) : source_(source) {
    if (source.size() > max_source_bytes) {
        fail(source, "the file is larger than 1 MiB: split it into several policy files");
        return;
    }
    if (source_.starts_with("\xef\xbb\xbf")) source_.remove_prefix(3);
    // In another encoding a forbid would load, and then never match the text it names.
    for (std::string_view text = source_; !text.empty();) {
        const std::size_t size = first_character(text).size;
        if (size == 0) {
            fail(text, "the file is not UTF-8: save it in that encoding");
            return;
        }
        text.remove_prefix(size);
    }
    rest_ = source_;
    scan();
}

void Lexer::fail(std::string_view where, std::string message) {
    if (error_) return;
    error_ = SyntaxError{1, 1, std::move(message)};
    for (const char byte : std::string_view(source_.begin(), where.begin())) {
        if (byte == '\n') {
            ++error_->line;
            error_->column = 1;
        } else if (!is_continuation(byte)) {
            ++error_->column;
        }
    }
    rest_ = source_.substr(source_.size());
    next_ = {Token::end, rest_};
}

void Lexer::skip_blanks() {
    while (true) {
        if (rest_.starts_with("//")) rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
        const Character next = first_character(rest_);
        if (!is_blank(next.code)) return;
        rest_.remove_prefix(next.size);
    }
}

void Lexer::scan() {
    skip_blanks();
    const auto emit = [this](Token::Type type, std::size_t size) {
        next_ = {type, rest_.substr(0, size)};
        rest_.remove_prefix(next_.text.size());
    };
    if (rest_.empty()) return emit(Token::end, 0);
    const char first = rest_.front();
    if (digit_characters.contains(first))
        return emit(Token::number, rest_.find_first_not_of(digit_characters));
    if (word_characters.contains(first)) return emit(Token::word, rest_.find_first_not_of(word_characters));
    if (first == '"') {
        for (std::size_t at = 1; at < rest_.size(); at += rest_[at] == '\\' ? 2 : 1) {
            if (rest_[at] == '"') return emit(Token::string, at + 1);
        }
        return fail(rest_, "this string never ends: close it with a double quote");
    }
    if (std::ranges::count(two_character_symbols, rest_.substr(0, 2)) != 0) return emit(Token::symbol, 2);
    if (std::string_view("@.,;:(){}[]<>+-*!").contains(first)) return emit(Token::symbol, 1);
    fail(rest_, explain_stray(first));
}

Token Lexer::take() {
    const Token taken = next_;
    scan();
    return taken;
}

bool Lexer::accept(std::string_view text) {
    if (!at(text)) return false;
    scan();
    return true;
}

void Lexer::expect(std::string_view text, std::string_view purpose) {
    if (!accept(text)) fail("expected `" + std::string(text) + "` " + std::string(purpose));
}

std::vector<std::string> Lexer::take_quoted(bool is_pattern) {
    std::vector<std::string> pieces(1);
    if (next_.type != Token::string) {
        fail("expected a string: write it in double quotes");
        return pieces;
    }
    for (std::string_view text = next_.text.substr(1, next_.text.size() - 2); !text.empty();) {
        if (is_pattern && text.starts_with("\\*")) {
            pieces.back() += '*';
            text.remove_prefix(2);
            continue;
        }
        // A string that spans lines means the same whichever way the file ends them.
        if (text.starts_with("\r\n")) text.remove_prefix(1);
        const std::string_view start = text;
        const Character next = first_character(text);
        text.remove_prefix(next.size);
        const auto code = next.code == '\\' ? take_escape(text) : next.code;
        if (!code || next.code == '\r') {
            fail(
                start,
                code
                    ? R"(a string holds a bare carriage return: write \r)"
                    : R"(invalid escape: use \n \r \t \0 \\ \' \" \x7f or \u{10ffff}, and \* only after like)");
            return pieces;
        }
        if (is_invisible(next, start)) {
            fail(start,
                 "a string holds a character that cannot be seen, so it would not match what it seems to: "
                 "remove it, or write it as an escape such as \\u{200b}");
            return pieces;
        }
        if (is_pattern && *code == '*') {
            pieces.emplace_back();
        } else {
            append_utf8(pieces.back(), *code);
        }
    }
    scan();
    return pieces;
}

std::string Lexer::take_string() {
    return std::move(take_quoted(false).front());
}

std::vector<std::string> Lexer::take_pattern() {
    return take_quoted(true);
}

}  // namespace cordon::cedar
