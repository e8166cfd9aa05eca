// What a rehearsal found, on its way from the confined guard to the inspector. Servers chose some of this
// text, so it comes in records of one size, which the inspector copies and need not parse.
#pragma once

#include <array>
#include <cstdint>

namespace cordon {

struct Finding {
    enum class Kind : std::uint8_t {
        null,
        no,
        yes,
        number,
        text,
        more_text,  // Continues the record before it.
        list,       // This and `group` hold the records up to their `end`.
        group,
        end,
    };
    std::int64_t number = 0;
    Kind kind = Kind::null;
    std::uint8_t name_size = 0, text_size = 0;
    std::array<char, 37> name{};  // Within a group.
    std::array<char, 80> text{};  // Printable.
};

inline constexpr std::size_t max_findings = 1 << 19;

}  // namespace cordon
