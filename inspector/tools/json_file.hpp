// A JSON file that a person may have edited.
#pragma once

#include <fcntl.h>

#include "common/json/json.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {

// Editors' settings allow comments and trailing commas. They become spaces, so that positions stay true.
inline std::string blank_comments(std::string text) {
    std::size_t comma = text.npos;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const std::string_view rest = std::string_view(text).substr(i);
        if (rest.starts_with("//") || (rest.starts_with("/*") && rest.substr(2).contains("*/"))) {
            const std::size_t length = rest[1] == '/' ? rest.find_first_of("\r\n") : rest.find("*/", 2) + 2;
            for (const std::size_t end = i + std::min(length, rest.size()); i < end; ++i) {
                if (text[i] != '\n') text[i] = ' ';
            }
            --i;
        } else if (rest.starts_with("/*")) {
            break;  // Never closed: the parser will point here.
        } else if (!std::string_view(" \t\r\n").contains(text[i])) {
            if (comma != text.npos && (text[i] == '}' || text[i] == ']')) text[comma] = ' ';
            comma = text[i] == ',' ? i : text.npos;
            if (text[i] != '"') continue;
            for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
        }
    }
    return text;
}

inline json::Value read_json_file(const std::string& path) {
    const auto raw = read_file(AT_FDCWD, path, 16 << 20);
    if (!raw) reject("{}: {}; name a readable JSON file of at most 16 MiB", path, last_error());
    if (raw->starts_with("\xff\xfe") || raw->starts_with("\xfe\xff"))
        reject("{}: this is UTF-16; save it as UTF-8", path);
    const std::string text = blank_comments(std::string(without_bom(*raw)));
    auto value = json::parse(text);
    if (!value)
        reject("{}: {}; it must be one JSON object, in UTF-8", path, json::explain(value.error(), text));
    return std::move(*value);
}

}  // namespace cordon::inspector
