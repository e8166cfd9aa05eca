// Server-sent events, as model providers and MCP servers stream them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon::model {

struct Event {
    std::string name, data;  // The name is empty where the stream gave none.

    bool operator==(const Event&) const = default;
};

// The result does not depend on how the bytes are split. An unfinished event is never delivered.
class EventReader {
public:
    // The limit covers an event's name and data so far, plus the whole line being read.
    explicit EventReader(std::size_t max_event) : max_event_(max_event) {}

    // Appends the events that these bytes complete. False once an event passes the limit, and ever after.
    [[nodiscard]] bool feed(std::string_view bytes, std::vector<Event>& out);

    // Of the last finished event, so that resuming from it skips nothing.
    [[nodiscard]] const std::string& last_id() const { return last_id_; }
    [[nodiscard]] std::optional<int> retry_ms() const { return retry_ms_; }
    // Whether a comment has come since this was last asked. Servers send them to show that they are alive.
    [[nodiscard]] bool take_comment() { return std::exchange(comment_, false); }

private:
    void take_line(std::string_view line, std::vector<Event>& out);
    void finish_event(std::vector<Event>& out);

    std::size_t max_event_;
    std::string partial_line_;
    Event event_;
    std::optional<std::string> event_id_;
    std::string last_id_;
    std::optional<int> retry_ms_;
    bool comment_ = false;
    bool first_line_ = true;
    bool after_cr_ = false;
    bool over_limit_ = false;
};

// Appends exactly one event, whatever line breaks its name and data hold.
void write_event(std::string& out, const Event& event);

}  // namespace cordon::model
