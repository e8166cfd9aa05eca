// Reads a provider's replies for token counts, endings and errors.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "common/json/json.hpp"
#include "common/protocol/model_routes.hpp"
#include "gatewayd/model/sse.hpp"

namespace cordon::model {

// Each reported number is clamped to 0..max_tokens, so a run's total neither shrinks nor overflows.
inline constexpr std::int64_t max_tokens = 1'000'000'000;

struct Usage {
    std::int64_t input = 0, output = 0;  // Cached tokens count as input.
    bool reported = false;
};

[[nodiscard]] Usage usage_of(Dialect api, const json::Value& whole_reply);

class StreamWatch {
public:
    enum class Verdict {
        pass,
        last,       // The API's own terminal event.
        failing,    // A provider's error, with the terminal event still to come.
        failed,     // One that ends the stream.
        bad_key,    // The same, in words that must not be forwarded.
        malformed,  // Data that is no JSON object.
    };

    explicit StreamWatch(Dialect api) : api_(api) {}

    [[nodiscard]] Verdict see(const Event& event);
    [[nodiscard]] Usage usage() const;
    // Whether each choice of a Chat Completions stream has had its finish_reason. Some providers send no
    // [DONE] after that.
    [[nodiscard]] bool choices_finished() const { return begun_.any() && begun_ == finished_; }

private:
    friend Usage usage_of(Dialect api, const json::Value& whole_reply);
    void count(const json::Value& usage);
    void follow(const json::Value& choice);

    Dialect api_;
    std::array<std::int64_t, 4> counts_{};  // Output, then the kinds of input.
    bool reported_ = false;
    std::bitset<128> begun_, finished_;  // By a choice's index. The API allows no more.
};

// Whether a body that came with status 200 is an error all the same.
[[nodiscard]] bool is_error_reply(const json::Value& whole_reply);

// Takes an error body, or the parsed data of an error event.
[[nodiscard]] bool is_authentication_error(const json::Value& body);
// Fixed words in its place: providers quote the key in these, in forms that no search is sure to find.
[[nodiscard]] json::Value authentication_error(Dialect api);

// The API's own error body. `message` is fixed text.
[[nodiscard]] json::Value error_body(Dialect api, std::string_view message);

// Such a body inside a stream, so that a cut stream never looks complete.
[[nodiscard]] Event error_event(Dialect api, json::Value body);

}  // namespace cordon::model
