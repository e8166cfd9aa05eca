// Finds whose answer a line was when it is too large or too broken to parse, so that only that call
// fails. It keeps no payload, and what it finds is used for nothing else.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::mcp {

class IdScanner {
public:
    void feed(std::string_view bytes) {
        for (const char c : bytes) {
            if (escaped_) {
                escaped_ = false;
            } else if (c == '"' || in_string_) {
                escaped_ = c == '\\';
                in_string_ = in_string_ != (c == '"');
                keep(c);
            } else if (c == '{' || c == '[') {
                ++depth_;
            } else if (c == ',' || c == '}' || c == ']') {
                if (depth_ == 1) end_member();
                if (c != ',') --depth_;
            } else if (c > ' ') {
                keep(c);
            }
        }
    }

    [[nodiscard]] std::optional<std::int64_t> id() const { return id_; }

private:
    void keep(char c) {
        if (depth_ == 1 && member_.size() < 32) member_ += c;
    }

    void end_member() {
        constexpr std::string_view key = R"("id":)";
        if (member_.starts_with(key)) {
            const std::string_view text = std::string_view(member_).substr(key.size());
            std::int64_t number = 0;
            const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
            if (error == std::errc{} && end == text.end() && number > 0) id_ = number;
        }
        member_.clear();
    }

    std::string member_;  // The start of the current top-level member.
    std::int64_t depth_ = 0;
    bool in_string_ = false, escaped_ = false;
    std::optional<std::int64_t> id_;
};

}  // namespace cordon::mcp
