#include "gatewayd/screen/panel.hpp"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <utility>

#include "common/http/target.hpp"
#include "common/text/printable.hpp"
#include "common/text/waiting_call.hpp"

namespace cordon::screen {
namespace {

using terminal::Kind;
using terminal::Page;

constexpr std::size_t margin = 2, bars = 2;

// Terminals disagree on widths. No character takes more than two cells, so none is ever cut off.
std::string_view take_line(std::string_view& text, std::size_t width) {
    const char* end = text.begin();
    for (std::size_t cells = 0; end != text.end();) {
        const char* next = end;
        cells += utf8::unchecked::next(next) < 0x80 ? 1 : 2;
        if (cells > width && end != text.begin()) break;
        end = next;
    }
    const std::string_view line(text.begin(), end);
    text.remove_prefix(line.size());
    return line;
}

// A newline in a file's name must not start a line that looks like ours.
std::string on_one_line(std::string_view text) {
    std::string line;
    for (const char byte : visible(text)) {
        if (byte == '\n' || byte == '\t') {
            line += byte == '\n' ? "\\n" : "\\t";
        } else {
            line += byte;
        }
    }
    return line;
}

json::Value read(std::string_view text) {
    const json::Reading how{.depth = 2 * json::max_depth, .levels = 1 + argument_levels_shown, .mend = true};
    return json::parse(text, how).value_or(json::Value());
}

}  // namespace

Panel::Panel(Tell tell_guard, winsize size) : tell_guard_(std::move(tell_guard)) {
    resize(size);
    tell_guard_(Kind::panel_opened, {});
}

void Panel::resize(winsize size) {
    constexpr winsize usual{.ws_row = 24, .ws_col = 80};
    size_ = size.ws_row > bars && size.ws_col > 2 * margin ? size : usual;
    lay_out();
}

void Panel::take_overview(std::string_view json) {
    const json::Value overview = read(json);
    overview_ = word_overview(overview);
    may_decide_ = overview["decides"].is_true();
    if (std::ranges::count(overview_, selected_, &Entry::opens) == 0 || !selected_) {
        const auto first =
            std::ranges::find_if(overview_, [](const Entry& each) { return each.opens.has_value(); });
        selected_ = first != overview_.end() ? first->opens : std::nullopt;
    }
    if (!page_) return lay_out();
    if (page_->kind == Page::Kind::call && std::ranges::count(overview_, page_, &Entry::opens) == 0)
        turn_to(std::nullopt);
}

void Panel::take_page(std::string_view json) {
    const json::Value page = read(json);
    // An answer may come after the operator has gone on to another page.
    if (!page_ || page["page"].integer() != page_->number ||
        page["kind"].integer() != std::to_underlying(page_->kind))
        return;
    has_request_ = page.find("call") != nullptr;
    std::string text = has_request_ ? call_as_text(page) : std::string(page["text"].string());
    if (page.find("withheld") != nullptr)
        text = fmt::format("This terminal may not be shown it: {}.", page["withheld"].string());
    page_entries_.clear();
    for (std::string_view rest = text; !rest.empty();)
        page_entries_.push_back({std::string(http::take_until(rest, '\n'))});
    top_ = 0;
    seen_end_ = confirming_ = false;
    lay_out();
}

std::size_t Panel::height() const {
    return size_.ws_row - bars;
}

std::size_t Panel::last_top() const {
    return lines_.size() - std::min(lines_.size(), height());
}

void Panel::lay_out() {
    lines_.clear();
    for (std::size_t entry = 0; entry < entries().size(); ++entry) {
        const std::string text = on_one_line(entries()[entry].text);
        std::string_view rest = text;
        do {
            lines_.push_back({std::string(take_line(rest, size_.ws_col - margin - 1)), entry});
        } while (!rest.empty());
    }
    top_ = std::min(top_, last_top());
    seen_end_ = seen_end_ || top_ == last_top();
}

void Panel::turn_to(std::optional<Page> page) {
    page_ = page;
    page_entries_.clear();
    top_ = 0;
    has_request_ = confirming_ = false;
    lay_out();
    if (page) tell_guard_(Kind::page_wanted, terminal::bytes_of(*page));
}

bool Panel::is_deciding() const {
    return page_ && has_request_ && may_decide_;
}

void Panel::answer(Kind verdict) {
    tell_guard_(verdict, terminal::bytes_of(page_.value()));
    turn_to(std::nullopt);
}

bool Panel::press(Key key) {
    if (std::exchange(confirming_, false)) {
        if (key == Key::enter) answer(Kind::approve);
    } else if (key == Key::back) {
        if (!page_) return false;
        turn_to(std::nullopt);
    } else if (key == Key::enter) {
        if (!page_ && selected_) turn_to(selected_);
    } else if (key == Key::yes) {
        // The agent chooses how long its request is, and so what lies below the edge of the screen.
        confirming_ = is_deciding() && seen_end_;
    } else if (key == Key::no) {
        if (is_deciding()) answer(Kind::deny);
    } else {
        move(key);
    }
    return true;
}

void Panel::move(Key key) {
    const std::optional<Page> before = selected_;
    if (!page_ && (key == Key::up || key == Key::down)) select(key == Key::down);
    if (selected_ != before) return;
    if (key == Key::up || key == Key::page_up) top_ -= std::min(top_, key == Key::up ? 1 : height());
    if (key == Key::down || key == Key::page_down) top_ += key == Key::down ? 1 : height();
    top_ = key == Key::end ? last_top() : std::min(top_, last_top());
    seen_end_ = seen_end_ || top_ == last_top();
}

// The next entry that can be opened, if it is on the screen.
void Panel::select(bool forwards) {
    const auto current =
        static_cast<std::size_t>(std::ranges::find(overview_, selected_, &Entry::opens) - overview_.begin());
    for (std::size_t line = top_; line < std::min(lines_.size(), top_ + height()); ++line) {
        const std::size_t entry = lines_[line].entry;
        if (!overview_[entry].opens || (forwards ? entry <= current : entry >= current)) continue;
        selected_ = overview_[entry].opens;
        if (forwards) return;
    }
}

std::string Panel::help() const {
    if (confirming_)
        return fmt::format("Press Enter to approve call {}, or any other key not to.", page_.value().number);
    const std::string more = top_ < last_top() ? "Space: more   " : "";
    if (!page_) return more + (selected_ ? "Up, Down: choose   Enter: read   " : "") + "q: back to the agent";
    if (has_request_ && !may_decide_) return more + "q: back   Only the baseline's approvers can decide.";
    if (!is_deciding()) return more + "q: back";
    if (!seen_end_)
        return fmt::format("Space: more ({} lines)   G: end   n: deny   q: back", last_top() - top_);
    return more + "y: approve   n: deny   q: back";
}

std::string Panel::picture(std::string_view warning) const {
    std::string drawn;
    std::size_t row = 0;
    const auto add = [&](std::string_view style, std::string_view mark, std::string_view text) {
        drawn += fmt::format("\x1b[{}H\x1b[0m\x1b[2K\x1b[{}m{}{}", ++row, style, mark, text);
    };
    const auto add_bar = [&](std::string_view text) {
        add("1;7", " ", fmt::format("{:{}.{}}", text, size_.ws_col - margin, size_.ws_col - margin));
    };
    add_bar("Cordon. The agent cannot see this or draw here.");
    for (std::size_t line = top_; line < top_ + height(); ++line) {
        if (line >= lines_.size()) {
            add("0", "", "");
            continue;
        }
        const Entry& entry = entries()[lines_[line].entry];
        const bool chosen = entry.opens && entry.opens == selected_;
        add(entry.heading || chosen ? "1" : "0", chosen ? "> " : "  ", lines_[line].text);
    }
    add_bar(warning.empty() ? help() : std::string(warning));
    return drawn + "\x1b[0m";
}

}  // namespace cordon::screen
