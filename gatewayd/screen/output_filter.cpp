#include "gatewayd/screen/output_filter.hpp"

#include <utf8cpp/utf8.h>
#include <vterm.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "common/sys/mutation.hpp"
#include "gatewayd/screen/allowed.hpp"

namespace cordon::screen {
namespace {

constexpr char escape = '\x1b';
constexpr std::string_view replacement_character = "\xef\xbf\xbd";
constexpr std::size_t longest_character = 4;
constexpr std::size_t longest_query = 8;
constexpr long largest_number = 9999;

// libvterm reports ESC and a capital as the eight-bit control that it stands for.
constexpr unsigned char first_eight_bit = 0x80, to_capital = 0x40;
constexpr std::string_view string_openers = "X^_";

std::string_view or_empty(const char* text) {
    return text != nullptr ? text : "";
}

bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

bool fits(const Sequence& rule, std::span<const long> numbers) {
    const bool none = numbers.size() == 1 && CSI_ARG_IS_MISSING(numbers.front());
    if (numbers.size() > rule.count && !none) return false;
    return std::ranges::all_of(numbers, [&rule](long number) {
        const auto value = static_cast<long>(CSI_ARG_OR(number, 0));
        // Only colours and styles have parts that are joined by colons.
        if (CSI_ARG_HAS_MORE(number) && (rule.finals != "m" || !rule.leader.empty())) return false;
        if (rule.values.empty()) return value <= largest_number;
        return std::ranges::count(rule.values, value) != 0;
    });
}

std::string spelled(std::span<const long> numbers) {
    std::string text;
    for (const long number : numbers) {
        if (!CSI_ARG_IS_MISSING(number)) text += std::to_string(CSI_ARG(number));
        text += CSI_ARG_HAS_MORE(number) ? ':' : ';';
    }
    text.pop_back();
    return text;
}

}  // namespace

OutputFilter::OutputFilter() : parser_(vterm_new(1, 1), vterm_free) {
    // With no callback for them, strings (OSC, DCS, APC, PM, SOS) are parsed and dropped.
    static constexpr VTermParserCallbacks callbacks{
        .text =
            [](const char* bytes, std::size_t /*length*/, void* self) {
                static_cast<OutputFilter*>(self)->on_text(*bytes);
                return 1;
            },
        .control =
            [](unsigned char control, void* self) {
                static_cast<OutputFilter*>(self)->on_control(control);
                return 1;
            },
        .escape =
            [](const char* bytes, std::size_t length, void* self) {
                static_cast<OutputFilter*>(self)->on_escape({bytes, length});
                return 1;
            },
        .csi =
            [](const char* leader, const long* numbers, int count, const char* intermediate, char final,
               void* self) {
                static_cast<OutputFilter*>(self)->on_sequence(or_empty(leader),
                                                              {numbers, static_cast<std::size_t>(count)},
                                                              or_empty(intermediate), final);
                return 1;
            },
    };
    vterm_set_utf8(parser_.get(), 1);
    vterm_parser_set_callbacks(parser_.get(), &callbacks, this);
}

std::string OutputFilter::pass(std::string_view bytes) {
    if (MUTATED(screen_filter)) return std::string(bytes);
    for (const char byte : bytes) feed(byte);
    return std::exchange(passed_, {});
}

void OutputFilter::feed(char byte) {
    if (!is_continuation(byte)) end_character();

    // libvterm writes past its array if a sequence has too many numbers, so it never sees those.
    if (byte == escape) separators_ = 0;
    if (byte == ';' || byte == ':') {
        separators_ += 1;
        if (separators_ >= max_numbers) return;
    }
    // It also copies a string up to the next NUL, when the string's end comes in two pieces.
    const std::array<char, 2> terminated{byte, '\0'};
    vterm_input_write(parser_.get(), terminated.data(), 1);

    recent_ += byte;
    if (recent_.size() > longest_query) recent_.erase(0, 1);
    if (byte != '\a' && byte != '\\') return;
    for (const std::string_view query : allowed_queries) {
        if (recent_.ends_with(query)) passed_ += query;
    }
}

void OutputFilter::on_text(char byte) {
    separators_ = 0;
    if (in_string_) return;
    character_ += byte;
    if (utf8::is_valid(character_.begin(), character_.end())) {
        // Some terminals obey the eight-bit controls in their UTF-8 form too.
        const char32_t point = utf8::unchecked::peek_next(character_.begin());
        if (point < 0x7f || point >= 0xa0) passed_ += character_;
        character_.clear();
    } else if (character_.size() == longest_character) {
        end_character();
    }
}

void OutputFilter::end_character() {
    if (!character_.empty()) passed_ += replacement_character;
    character_.clear();
}

void OutputFilter::on_control(unsigned char control) {
    if (control >= first_eight_bit) return on_escape(std::string(1, static_cast<char>(control - to_capital)));
    if (allowed_controls.contains(static_cast<char>(control))) passed_ += static_cast<char>(control);
}

void OutputFilter::on_escape(std::string_view name) {
    in_string_ = name.size() == 1 && string_openers.contains(name);
    if (std::ranges::count(allowed_escapes, name) == 0) return;
    const std::string whole = escape + std::string(name);
    passed_ += whole;
    modes_.note_escape(whole);
}

void OutputFilter::on_sequence(std::string_view leader, std::span<const long> numbers,
                               std::string_view intermediate, char final) {
    in_string_ = false;
    const bool cut_short = std::exchange(separators_, 0) >= max_numbers;
    const bool allowed = std::ranges::any_of(allowed_sequences, [&](const Sequence& rule) {
        return rule.leader == leader && rule.intermediate == intermediate && rule.finals.contains(final) &&
               fits(rule, numbers);
    });
    if (cut_short || !allowed) return;
    const std::size_t start = passed_.size();
    passed_.append({escape, '['})
        .append(leader)
        .append(spelled(numbers))
        .append(intermediate)
        .append(1, final);
    modes_.note_sequence(leader, numbers, final, std::string_view(passed_).substr(start));
}

}  // namespace cordon::screen
