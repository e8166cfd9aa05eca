// The filter of what is drawn. libvterm parses the agent's bytes, and what allowed.hpp lists is written
// anew from the parsed form, so the terminal cannot read a sequence otherwise than the filter did.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "gatewayd/screen/modes.hpp"

struct VTerm;

namespace cordon::screen {

class OutputFilter {
public:
    OutputFilter();
    OutputFilter(const OutputFilter&) = delete;
    OutputFilter& operator=(const OutputFilter&) = delete;

    // Gives only whole characters and sequences. The rest of a split one may come in the next call.
    [[nodiscard]] std::string pass(std::string_view bytes);
    [[nodiscard]] const Modes& modes() const { return modes_; }

private:
    void feed(char byte);
    void on_text(char byte);
    void on_control(unsigned char control);
    void on_escape(std::string_view name);
    void on_sequence(std::string_view leader, std::span<const long> numbers, std::string_view intermediate,
                     char final);
    void end_character();

    std::unique_ptr<VTerm, void (*)(VTerm*)> parser_;
    Modes modes_;
    std::string passed_;
    std::string character_;  // The first bytes of one.
    std::string recent_;     // The last few bytes, in which a colour query is recognized.
    std::size_t separators_ = 0;
    bool in_string_ = false;  // Debian 12's libvterm reports the content of APC, PM and SOS as text.
};

}  // namespace cordon::screen
