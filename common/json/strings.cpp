#include "common/json/strings.hpp"

#include <simdjson.h>

#include <cstdint>

namespace cordon::json {
namespace {

// simdjson decodes through a parser, which must have room for some text even if it reads none.
const simdjson::ondemand::parser& decoder() {
    static simdjson::ondemand::parser kept;
    if (kept.capacity() == 0 && kept.allocate(1) != simdjson::SUCCESS) throw std::bad_alloc();
    return kept;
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
    for (std::size_t at = token.find('\\'); at != token.npos; at = token.find('\\', at + 2)) {
        const char c = token[at + 1];
        if (c != 'n' && c != '"' && c != '\\' && c != 't' && c != 'r' && c != 'b' && c != 'f') return false;
    }
    return true;
}

}  // namespace cordon::json
