// HTML in which stored text stays text.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "common/text/printable.hpp"

namespace cordon::reader {

// Text that is HTML already.
struct Markup {
    std::string html;

    Markup& operator+=(const Markup& more) {
        html += more.html;
        return *this;
    }
};

inline const std::string& to_html(const Markup& markup) {
    return markup.html;
}

inline std::int64_t to_html(std::int64_t number) {
    return number;
}

inline std::string to_html(std::string_view text) {
    std::string html;
    for (const char c : visible(text)) {
        switch (c) {
            case '&': html += "&amp;"; break;
            case '<': html += "&lt;"; break;
            case '>': html += "&gt;"; break;
            case '"': html += "&quot;"; break;
            case '\'': html += "&#39;"; break;
            default: html += c;
        }
    }
    return html;
}

// The pattern is a literal. Each value that is not Markup is escaped, so none can be forgotten.
template <typename... Values>
Markup markup(const char* pattern, const Values&... values) {
    return {fmt::format(fmt::runtime(pattern), to_html(values)...)};
}

}  // namespace cordon::reader
