#include "gatewayd/model/sse.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

#include "common/sys/pace.hpp"

namespace cordon::model {
namespace {

std::string_view up_to_line_break(std::string_view text) {
    return {text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; })};
}

std::optional<int> parse_retry(std::string_view text) {
    if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
    int delay = std::numeric_limits<int>::max();  // Stays if the number is out of range.
    std::from_chars(text.begin(), text.end(), delay);
    return delay;
}

}  // namespace

bool EventReader::feed(std::string_view bytes, std::vector<Event>& out) {
    while (!over_limit_ && !bytes.empty()) {
        pace();
        if (std::exchange(after_cr_, false) && bytes.front() == '\n') {
            bytes.remove_prefix(1);
            continue;
        }
        const std::string_view piece = up_to_line_break(bytes);
        const std::size_t line_size = partial_line_.size() + piece.size();
        if (event_.name.size() + event_.data.size() + line_size > max_event_) {
            over_limit_ = true;
        } else if (piece.size() == bytes.size()) {
            partial_line_ += piece;
            break;
        } else {
            take_line(partial_line_.empty() ? piece : std::string_view(partial_line_ += piece), out);
            partial_line_.clear();
            after_cr_ = bytes[piece.size()] == '\r';
            bytes.remove_prefix(piece.size() + 1);
        }
    }
    return !over_limit_;
}

void EventReader::take_line(std::string_view line, std::vector<Event>& out) {
    constexpr std::string_view bom = "\xef\xbb\xbf";
    if (std::exchange(first_line_, false) && line.starts_with(bom)) line.remove_prefix(bom.size());
    if (line.empty()) return finish_event(out);

    const std::string_view field = line.substr(0, line.find(':'));
    std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
    if (value.starts_with(' ')) value.remove_prefix(1);

    if (field.empty()) {
        comment_ = true;
    } else if (field == "data") {
        event_.data.append(value).push_back('\n');
    } else if (field == "event") {
        event_.name = value;
    } else if (field == "id") {
        if (!value.contains('\0')) event_id_ = value;
    } else if (field == "retry") {
        if (const auto delay = parse_retry(value)) retry_ms_ = delay;
    }
}

void EventReader::finish_event(std::vector<Event>& out) {
    if (event_id_) last_id_ = *std::exchange(event_id_, std::nullopt);
    Event event = std::exchange(event_, {});
    if (!event.data.empty()) event.data.pop_back();
    if (!event.data.empty()) out.push_back(std::move(event));
}

void write_event(std::string& out, const Event& event) {
    const std::string_view name = up_to_line_break(event.name);
    if (!name.empty()) out.append("event: ").append(name).push_back('\n');
    for (std::string_view rest = event.data;;) {
        const std::string_view line = up_to_line_break(rest);
        out.append("data: ").append(line).push_back('\n');
        if (line.size() == rest.size()) break;
        rest.remove_prefix(line.size());
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    }
    out += '\n';
}

}  // namespace cordon::model
