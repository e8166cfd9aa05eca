#include "bridge/workspace/collector/link.hpp"

#include <cstdlib>

#include "common/sys/kill.hpp"

namespace cordon::workspace {

Word GuardLink::hear() {
    Word word{};
    if (::read(collector_slot::guard, &word, 1) != 1) std::_Exit(0);  // The run is over.
    finishing_ = finishing_ || word == Word::finish;
    wants_list_ = wants_list_ || word == Word::list;
    return word;
}

bool GuardLink::await_beginning() {
    return hear() == Word::begin;
}

void GuardLink::pause(Millis time) {
    if (!finishing_ && wait_readable(collector_slot::guard, time)) std::ignore = hear();
}

void GuardLink::send(Message message, std::string_view body) const {
    message.size = body.size();
    const std::string_view head(reinterpret_cast<const char*>(&message), sizeof message);
    if (!write_all(collector_slot::guard, head) || !write_all(collector_slot::guard, body)) std::_Exit(0);
}

bool GuardLink::verdict() {
    Word word = hear();
    while (word == Word::finish || word == Word::list) word = hear();
    return word == Word::accepted;
}

}  // namespace cordon::workspace
