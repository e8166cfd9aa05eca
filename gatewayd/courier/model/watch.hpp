// Reads a provider's replies for token counts, endings and errors, by its dialect's table.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "common/json/json.hpp"
#include "common/protocol/api.hpp"
#include "gatewayd/model/dialect.hpp"
#include "gatewayd/model/sse.hpp"

namespace cordon::courier {

struct Usage {
    std::uint32_t input = 0, output = 0;
    bool reported = false;
};

// A reply or an event, with only the levels that say how it went as a tree. Null if it is not JSON.
[[nodiscard]] json::Value upper_levels(std::string_view text, int levels = 3);

class StreamWatch {
public:
    enum class Seen : std::uint8_t {
        pass,
        usage_alone,  // An event that has token counts and an empty list of choices.
        last,         // The dialect's own terminal event.
        failing,      // A provider's error, with the terminal event still to come.
        failed,       // One that ends the stream.
        bad_key,      // The same, in words that must not be forwarded.
        malformed,    // Data that is no JSON object.
    };

    explicit StreamWatch(Dialect dialect) : rules_(model::table_of(dialect).replies) {}

    [[nodiscard]] Seen see(const model::Event& event, const json::Value& data);
    // Takes the counts of a whole reply, or of the one that an event holds.
    void count(const json::Value& reply);
    [[nodiscard]] Usage usage() const;
    // Whether the stream may close here without a terminal event.
    [[nodiscard]] bool finished() const { return blocked_ || (begun_.any() && begun_ == finished_); }

private:
    using Counts = std::array<std::uint32_t, 4>;  // In the order of the table's names.

    void take_counts(const json::Value& usage, std::string_view names, Counts& counts);
    void follow(const json::Value& choice);

    const model::ReplyRules& rules_;
    Counts input_{}, output_{};
    bool reported_ = false, blocked_ = false;
    std::bitset<128> begun_, finished_;  // By a choice's index. No API allows more.
};

// Whether a body that came with status 200 is an error all the same.
[[nodiscard]] bool is_error_reply(const json::Value& whole_reply);

// Takes an error body, or the data of an error event.
[[nodiscard]] bool is_authentication_error(const json::Value& body);
// Fixed words in its place: providers quote the key in these, in forms that no search is sure to find.
[[nodiscard]] json::Value authentication_error(Dialect dialect);

}  // namespace cordon::courier
