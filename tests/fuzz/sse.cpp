// The decoder's result must not depend on splits, and what it decodes must survive being written.
#include "gatewayd/model/sse.hpp"

#include <cstdint>
#include <cstdlib>

#include "gatewayd/model/reply.hpp"

using namespace cordon;
using namespace cordon::model;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size < 2) return 0;
    const std::size_t step = 1U + data[0] % 16U;
    const std::size_t limit = 8U * data[1];
    const std::string_view bytes(reinterpret_cast<const char*>(data) + 2, size - 2);

    EventReader whole(limit);
    std::vector<Event> events;
    const bool fits = whole.feed(bytes, events);

    EventReader split(limit);
    std::vector<Event> split_events;
    bool split_fits = true;
    for (std::size_t at = 0; at < bytes.size(); at += step) {
        split_fits = split.feed(bytes.substr(at, step), split_events);
    }
    if (fits != split_fits || events != split_events || whole.last_id() != split.last_id() ||
        whole.retry_ms() != split.retry_ms()) {
        std::abort();
    }

    std::string written;
    for (const Event& event : events) write_event(written, event);
    std::vector<Event> reread;
    if (!EventReader(written.size()).feed(written, reread) || reread != events) std::abort();

    for (const Api api : {Api::openai_chat, Api::openai_responses, Api::anthropic_messages}) {
        StreamWatch watch(api);
        for (const Event& event : events) {
            if (watch.see(event) != StreamWatch::Verdict::pass) break;
        }
        const Usage usage = watch.usage();
        for (const std::int64_t count : {usage.input, usage.output}) {
            if (count < 0 || count > max_tokens) std::abort();
        }
    }
    return 0;
}
