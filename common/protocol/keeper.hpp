// How a courier gets the secrets that can change. Its question is one byte, which names nothing, so a keeper
// never meets payload. The answer is one line: a Supply, then a tab and a value for each kept header in turn.
#pragma once

#include <cstdint>

#include "common/protocol/control.hpp"

namespace cordon::keeper {

namespace slot {
// The plan's HTTP sinks stand for the endpoints, whatever they are. Each has a channel.
enum : int { plan = helper_slot::first_free, first_channel };
}  // namespace slot

enum class Question : std::uint8_t {
    current = 'c',
    after_refusal = 'r',  // The endpoint has answered the last values with 401.
};

enum class Supply : char { good = '+', login_needed = 'l', refresh_failed = 'f' };

}  // namespace cordon::keeper
