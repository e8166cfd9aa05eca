#include "gatewayd/screen/notices.hpp"

#include <utility>

namespace cordon::screen {
namespace {

// The agent draws over the notice, not knowing of it.
constexpr Millis notice_interval{1000};
constexpr std::string_view unsaved_notice =
    " Cordon: the agent's latest work is not being saved. Ctrl-] says why. ";
constexpr std::string_view waiting_notice = " Cordon: a call waits for approval. Press Ctrl-] to see it. ";
// The bell and the title are Cordon's alone: the filter passes neither.
constexpr std::string_view set_title = "\a\x1b[22;2t\x1b]2;Cordon: a call waits for approval\a";
constexpr std::string_view restore_title = "\x1b[23;2t";

std::string top_line(std::string_view text) {
    return std::string("\x1b\x37\x1b[H\x1b[0m\x1b(B\x1b[2K\x1b[1;7m").append(text).append("\x1b\x38");
}

}  // namespace

std::string Notices::update(std::size_t columns) {
    if (!waiting && !unsaved) return withdraw();
    const bool is_news = waiting != told_waiting_ || unsaved != told_unsaved_;
    if (!is_news && now() < next_) return {};
    std::string drawn;
    if (waiting != std::exchange(told_waiting_, waiting)) drawn += waiting ? set_title : restore_title;
    if (!std::exchange(told_unsaved_, unsaved) && unsaved) drawn += '\a';
    next_ = now() + notice_interval;
    const std::string_view notice = waiting ? waiting_notice : unsaved_notice;
    return drawn + top_line(notice.substr(0, columns != 0 ? columns : notice.size()));
}

std::string Notices::withdraw() {
    const bool had_title = std::exchange(told_waiting_, false);
    if (!std::exchange(told_unsaved_, false) && !had_title) return {};
    return std::string(had_title ? restore_title : "") + top_line("");
}

}  // namespace cordon::screen
