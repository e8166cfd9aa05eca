#include "common/json/strings.hpp"

#include <simdjson.h>

#include <cstdint>
#include <tuple>

#include "common/json/json.hpp"
#include "common/sys/pace.hpp"

namespace cordon::json {
namespace {

// simdjson decodes through a parser, which must have room for some text even if it reads none.
const simdjson::ondemand::parser& decoder() {
    static simdjson::ondemand::parser kept;
    if (kept.capacity() == 0 && kept.allocate(1) != simdjson::SUCCESS) throw std::bad_alloc();
    return kept;
}

// The place of the first escape that `dump` might write otherwise, or npos.
std::size_t find_odd_escape(std::string_view text) {
    for (std::size_t at = text.find('\\'); at != text.npos; at = text.find('\\', at + 2)) {
        const char c = text[at + 1];
        if (c != 'n' && c != '"' && c != '\\' && c != 't' && c != 'r' && c != 'b' && c != 'f') return at;
    }
    return text.npos;
}

// The escapes at the front that must be decoded together, since two of them can make one character.
std::string_view odd_escapes(std::string_view text) {
    if (text.starts_with("\\/")) return text.substr(0, 2);
    std::size_t size = 0;
    while (text.substr(size).starts_with("\\u")) size += 6;
    return text.substr(0, size);
}

}  // namespace

// Straight into `out`, since simdjson's own buffer is never wiped.
bool decode(std::string_view token, std::string& out) {
    const std::string_view inside = token.substr(1, token.size() - 2);
    if (!inside.contains('\\')) {
        out = inside;
        return true;
    }
    std::string_view decoded;
    out.resize_and_overwrite(inside.size() + simdjson::SIMDJSON_PADDING, [&](char* room, std::size_t) {
        auto* to = reinterpret_cast<std::uint8_t*>(room);
        const simdjson::ondemand::raw_json_string from(reinterpret_cast<const std::uint8_t*>(inside.data()));
        return decoder().unescape(from, to).get(decoded) == simdjson::SUCCESS ? decoded.size() : 0;
    });
    if (out.capacity() > 2 * out.size()) out.shrink_to_fit();
    return !out.empty();  // An escape always stands for something.
}

bool is_spelled_plainly(std::string_view token) {
    return find_odd_escape(token) == token.npos;
}

// A backslash stands only inside a string, so the strings themselves need not be found.
std::string respelled(std::string_view text) {
    std::string out, token, decoded, quoted;
    out.reserve(text.size());
    std::string_view rest = text;
    Pacer pacer;
    for (std::size_t at = find_odd_escape(rest); at != rest.npos; at = find_odd_escape(rest)) {
        pacer.step();
        const std::string_view escapes = odd_escapes(rest.substr(at));
        token.assign("\"").append(escapes).append("\"").append(simdjson::SIMDJSON_PADDING, ' ');
        std::ignore = decode(std::string_view(token).substr(0, escapes.size() + 2), decoded);
        quoted.clear();
        quote_to(quoted, decoded);
        out.append(rest, 0, at).append(quoted, 1, quoted.size() - 2);
        rest.remove_prefix(at + escapes.size());
    }
    out += rest;
    return out;
}

}  // namespace cordon::json
