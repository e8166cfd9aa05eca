// The file `exported` in a run's folder: which of its rows a collector has accepted.
// The guard makes it, and `cordon audit export` adds to it. After the heading, each line is "FIRST LAST".
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::exported {

inline constexpr const char* file_name = "exported";
inline constexpr std::string_view heading = "cordon exported 1\n";

struct Rows {
    std::int64_t first = 0, last = 0;

    [[nodiscard]] std::string line() const {
        return std::to_string(first) + ' ' + std::to_string(last) + '\n';
    }
};

// A line that was cut short counts for nothing, so its rows are sent again and never lost.
inline std::vector<Rows> read_lines(std::string_view text) {
    std::vector<Rows> all;
    for (; text.contains('\n'); text.remove_prefix(text.find('\n') + 1)) {
        const std::string line(text.substr(0, text.find('\n') + 1));
        Rows rows;
        std::istringstream(line) >> rows.first >> rows.last;
        if (rows.line() == line && rows.first >= 0 && rows.first <= rows.last) all.push_back(rows);
    }
    return all;
}

}  // namespace cordon::exported
