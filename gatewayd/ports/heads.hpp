// The heads of a browser's request and of the agent's response, each checked and then written anew. A
// connection carries one request, so that nothing after the response's head can be taken for another head.
#pragma once

#include <cstdint>
#include <expected>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::ports {

inline constexpr std::string_view end_of_head = "\r\n\r\n";
inline constexpr std::size_t max_head = 32 << 10;

struct Head {
    std::string text;  // Empty for a response that only says that another is to come.
    bool websocket = false;
};
// The error is a sentence of fixed text, for the operator.
using Checked = std::expected<Head, std::string_view>;

class Heads {
public:
    explicit Heads(std::span<const std::uint16_t> ports);

    // Each takes one whole head, with its empty line.
    [[nodiscard]] Checked request(std::string_view head) const;
    [[nodiscard]] Checked response(std::string_view head, bool websocket) const;

private:
    [[nodiscard]] bool is_ours(std::string_view origin) const;
    [[nodiscard]] bool stays_here(std::string_view location) const;

    std::vector<std::string> origins_;
    std::string restrictions_;
};

// Cordon's own answer, in place of the agent's.
[[nodiscard]] std::string error_page(int status, std::string_view sentence);

}  // namespace cordon::ports
