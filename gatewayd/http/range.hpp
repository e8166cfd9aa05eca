// Ranges, for a sink with a key. In slices, a reply that holds the key could carry it past the courier. So
// the server is asked for a margin on both sides, which the courier searches too, and the agent does not get.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::http {

// The part of a reply's content that the agent gets.
struct Slice {
    std::uint64_t skipped = 0, size = 0;
    std::uint64_t of = 0;       // The size of the content.
    std::string content_range;  // For the agent. If `size` is 0, its range lies past the end.
};

class WideRange {
public:
    // More than the longest spelling of any piece of a key that the courier looks for.
    static constexpr std::uint64_t margin = 512;

    // Nothing unless the value of this Range header is one range of bytes.
    static std::optional<WideRange> parse(std::string_view range);

    // The value that the server gets.
    [[nodiscard]] std::string text() const;
    // Nothing if the server has answered without the margins.
    [[nodiscard]] std::optional<Slice> slice(std::string_view content_range) const;

private:
    // Without a first, `last_` is a count of bytes at the end.
    std::optional<std::uint64_t> first_, last_;
};

// A size or an offset, as HTTP writes it, and small enough to add to another.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view digits);

}  // namespace cordon::http
