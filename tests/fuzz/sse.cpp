// The decoder's result must not depend on splits, and what it decodes must survive being written.
#include "gatewayd/model/sse.hpp"

#include "gatewayd/courier/model/reply.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

using namespace model;

void check_sse(std::string_view input) {
    Choices choices{input};
    const std::size_t step = 1U + choices.byte() % 16U;
    const std::size_t limit = 8U * choices.byte();
    const std::string_view bytes = choices.rest;

    EventReader whole(limit);
    std::vector<Event> events;
    const bool fits = whole.feed(bytes, events);

    EventReader split(limit);
    std::vector<Event> split_events;
    bool split_fits = true;
    for (std::size_t at = 0; at < bytes.size(); at += step) {
        split_fits = split.feed(bytes.substr(at, step), split_events);
    }
    HOLDS(fits == split_fits && events == split_events);
    HOLDS(whole.last_id() == split.last_id() && whole.retry_ms() == split.retry_ms());

    std::string written;
    for (const Event& event : events) write_event(written, event);
    std::vector<Event> reread;
    HOLDS(EventReader(written.size()).feed(written, reread) && reread == events);

    for (std::size_t dialect = 0; dialect < dialect_count; ++dialect) {
        courier::ModelReply reply({.limit = limit, .dialect = static_cast<Dialect>(dialect)});
        const bool streams = step % 2 == 1;
        std::ignore = reply.read_head({200, {{"content-type", streams ? "text/event-stream" : ""}}});
        reply.input().append(bytes);
        Buffer out;
        reply.read(true, out);
        // The guard parses none of this, and only looks for the ends of events.
        const courier::ModelReport report = reply.take_report().value();
        HOLDS(report.state != courier::ReplyState::open);
        HOLDS(std::max(report.input, report.output) <= courier::max_tokens);
        HOLDS(out.empty() ||
              (streams ? out.view().ends_with("\n\n") : !courier::upper_levels(out.view()).is_null()));
    }
}

Seeds sse_seeds() {
    return {"0z\xef\xbb\xbf: note\r\nid: 1\rretry: 20\nevent: a\ndata: b\ndata\n\n",
            "1zdata: {\"choices\":[],\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":2}}\n\ndata: "
            "[DONE]\n\n",
            "2zevent: message_start\ndata: "
            "{\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":3}}}\n\n",
            "3zdata: {\"type\":\"response.completed\",\"response\":{\"usage\":{\"output_tokens\":4}}}\n\n"};
}

const Target sse_target("sse", check_sse, sse_seeds);

}  // namespace
}  // namespace cordon::fuzz
