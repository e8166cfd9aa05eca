#include "gatewayd/http/range.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "common/http/target.hpp"

namespace cordon::http {
namespace {

constexpr std::uint64_t max_size = std::uint64_t{1} << 62;

std::uint64_t less_by(std::uint64_t value, std::uint64_t amount) {
    return value - std::min(value, amount);
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view digits) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc() || end != digits.end() || value > max_size) return std::nullopt;
    return value;
}

std::optional<WideRange> WideRange::parse(std::string_view range) {
    if (take_until(range, '=') != "bytes" || !range.contains('-')) return std::nullopt;
    const std::string_view first = take_until(range, '-');
    WideRange wanted;
    wanted.first_ = parse_size(first);
    wanted.last_ = parse_size(range);
    if ((!wanted.first_ && !first.empty()) || (!wanted.last_ && !range.empty())) return std::nullopt;
    const bool has_bytes =
        wanted.first_ ? *wanted.first_ <= wanted.last_.value_or(max_size) : wanted.last_.value_or(0) > 0;
    return has_bytes ? std::optional(wanted) : std::nullopt;
}

std::string WideRange::text() const {
    return fmt::format("bytes={}-{}", first_ ? std::to_string(less_by(*first_, margin)) : "",
                       last_ ? std::to_string(*last_ + margin) : "");
}

std::optional<Slice> WideRange::slice(std::string_view content_range) const {
    if (take_until(content_range, ' ') != "bytes") return std::nullopt;
    const auto got_first = parse_size(take_until(content_range, '-'));
    const auto got_last = parse_size(take_until(content_range, '/'));
    const auto total = parse_size(content_range);  // It may be "*".
    if (!got_first || !got_last || *got_last < *got_first || (!first_ && !total)) return std::nullopt;
    const std::uint64_t got_end = *got_last + 1;

    const std::uint64_t first = first_ ? *first_ : less_by(total.value_or(0), last_.value_or(0));
    if (total && first >= *total) return Slice{.content_range = fmt::format("bytes */{}", *total)};
    std::uint64_t end = got_end == total ? got_end : less_by(got_end, margin);
    if (first_ && last_) end = std::min(end, *last_ + 1);
    if (*got_first > less_by(first, margin) || end <= first) return std::nullopt;
    return Slice{
        .skipped = first - *got_first,
        .size = end - first,
        .of = got_end - *got_first,
        .content_range = fmt::format("bytes {}-{}/{}", first, end - 1, total ? std::to_string(*total) : "*")};
}

}  // namespace cordon::http
