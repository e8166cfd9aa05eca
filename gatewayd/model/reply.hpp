// Reads a provider's replies for token counts, endings and errors.
// An upstream error body is never forwarded, because it can hold the key.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/json/json.hpp"
#include "common/protocol/api.hpp"
#include "gatewayd/model/sse.hpp"

namespace cordon::model {

// Each reported number is clamped to 0..max_tokens, so a run's total neither shrinks nor overflows.
inline constexpr std::int64_t max_tokens = 1'000'000'000;

struct Usage {
    std::int64_t input = 0, output = 0;  // Cached tokens count as input.
    bool reported = false;
};

[[nodiscard]] Usage usage_of(Api api, const json::Value& whole_reply);

class StreamWatch {
public:
    enum class Verdict {
        pass,
        last,   // The API's own terminal event.
        error,  // A provider's error, or data that is no JSON object: it must not be forwarded.
    };

    explicit StreamWatch(Api api) : api_(api) {}

    [[nodiscard]] Verdict see(const Event& event);
    [[nodiscard]] Usage usage() const;

private:
    friend Usage usage_of(Api api, const json::Value& whole_reply);
    void count(const json::Value& usage);

    Api api_;
    std::array<std::int64_t, 4> counts_{};  // Output, then the kinds of input.
    bool reported_ = false;
};

// Whether a body that came with status 200 is an error all the same.
[[nodiscard]] bool is_error_reply(const json::Value& whole_reply);

// Our own text for the errors that agents act on, in words that they recognise; empty for any other.
// Takes an error body, or the parsed data of an error event.
[[nodiscard]] std::string_view known_error(const json::Value& error_body);

// The API's own error body. `reason` is fixed text; one from known_error brings its type and code along.
[[nodiscard]] json::Value error_body(Api api, std::string_view reason);

// The same inside a stream, so that a cut stream never looks complete.
[[nodiscard]] Event error_event(Api api, std::string_view reason);

}  // namespace cordon::model
