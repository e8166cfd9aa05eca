// The file `exported` in a run's folder: which of its rows a collector has accepted. After the heading, each
// line is "FIRST LAST". The guard makes it, and `cordon audit export` adds to it. That command passes batches
// from a reader to the exporter, and hears one answer for each.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/control.hpp"

namespace cordon::exporter_slot {
enum : int { plan = helper_slot::first_free, batches };  // And its courier, where the guard has its first.
}

namespace cordon::exported {

inline constexpr const char* file_name = "exported";
inline constexpr std::string_view heading = "cordon exported 1\n";
inline constexpr std::size_t max_file = 64 << 20;

struct Rows {
    std::int64_t first = 0, last = 0;

    [[nodiscard]] std::string line() const {
        return std::to_string(first) + ' ' + std::to_string(last) + '\n';
    }
};

// In order, with neighbours joined. A line that is damaged counts for nothing, so its rows are sent again.
inline std::vector<Rows> read_lines(std::string_view text) {
    std::vector<Rows> all;
    for (; text.contains('\n'); text.remove_prefix(text.find('\n') + 1)) {
        const std::string_view line = text.substr(0, text.find('\n') + 1);
        Rows rows;
        const char* space = std::from_chars(line.begin(), line.end(), rows.first).ptr;
        std::from_chars(space + 1, line.end(), rows.last);
        if (rows.line() == line && rows.first >= 0 && rows.first <= rows.last) all.push_back(rows);
    }
    std::ranges::sort(all, {}, &Rows::first);
    std::vector<Rows> joined;
    for (const Rows& rows : all) {
        if (joined.empty() || rows.first - 1 > joined.back().last) joined.push_back(rows);
        joined.back().last = std::max(joined.back().last, rows.last);
    }
    return joined;
}

// Comes before each request's body. The rows between its first and last that it lacks were accepted earlier.
struct BatchHead {
    Rows rows;
    std::uint64_t count = 0, size = 0;

    [[nodiscard]] std::string_view bytes() const {
        return {reinterpret_cast<const char*>(this), sizeof *this};
    }
};

struct Batch {
    BatchHead head;
    std::string_view body;
};

// Takes one off the front, if it is whole.
inline std::optional<Batch> take_batch(std::string_view& bytes) {
    Batch batch;
    if (bytes.size() < sizeof batch.head) return std::nullopt;
    std::memcpy(&batch.head, bytes.data(), sizeof batch.head);
    if (batch.head.size > bytes.size() - sizeof batch.head) return std::nullopt;
    batch.body = bytes.substr(sizeof batch.head, batch.head.size);
    bytes.remove_prefix(sizeof batch.head + batch.body.size());
    return batch;
}

// One byte, and then a fixed sentence about it.
enum class Answer : char { accepted = 'a', refused = 'r', unreachable = 'u' };

}  // namespace cordon::exported
