// Cuts policy text into tokens, one ahead of the parser.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gatewayd/guard/cedar/cedar.hpp"

namespace cordon::cedar {

struct Token {
    enum Type : std::uint8_t { end, word, number, string, symbol };
    Type type = end;
    std::string_view text;  // Points into the source. A string keeps its quotes, so it equals no keyword.
};

// The first failure is kept and every later token is `end`. So the parser unwinds by ordinary
// returns, without a check after each step and without exceptions, whose unwinder makes system calls.
class Lexer {
public:
    explicit Lexer(std::string_view source);

    [[nodiscard]] const Token& peek() const { return next_; }
    [[nodiscard]] bool at(std::string_view text) const { return next_.text == text; }
    [[nodiscard]] bool done() const { return next_.type == Token::end; }
    Token take();
    bool accept(std::string_view text);
    void expect(std::string_view text, std::string_view purpose);

    // These take a string token and resolve its escapes. A pattern is split at its wildcards.
    std::string take_string();
    std::vector<std::string> take_pattern();

    // `where` points into the source.
    void fail(std::string_view where, std::string message);
    void fail(std::string message) { fail(next_.text, std::move(message)); }
    [[nodiscard]] const std::optional<SyntaxError>& error() const { return error_; }

private:
    void skip_blanks();
    void scan();
    std::vector<std::string> take_quoted(bool is_pattern);

    std::string_view source_, rest_;
    Token next_;
    std::optional<SyntaxError> error_;
};

}  // namespace cordon::cedar
