// A provider's advice on when to try again, parsed and written anew, so that the headers carry nothing else.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace cordon::courier {

inline constexpr std::chrono::seconds max_retry_wait{3600};

// The values of Retry-After, retry-after-ms and x-should-retry; empty where there was none.
struct RetryAdvice {
    std::string after, after_ms, should_retry;
};

// Lines as in Kind::head, for those values that are well formed. A date becomes the seconds from `now`.
[[nodiscard]] std::string retry_headers(const RetryAdvice& advice, std::chrono::system_clock::time_point now);

}  // namespace cordon::courier
