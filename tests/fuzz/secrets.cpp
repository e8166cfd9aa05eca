// Wherever the key stands in a reply, in whichever encoding, it is found: in plain bytes, in gzip, and across
// the events of a model's stream. A reply without it passes whole.
#include <zlib.h>

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>

#include "common/text/keys.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/courier/model/reply.hpp"
#include "gatewayd/courier/packed.hpp"
#include "gatewayd/courier/redactor.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

using courier::Redactor;

constexpr std::string_view key = "sk-Zq8/xK2mP9vLw4Rt7YbN1cD5fG0h+J3";

Redactor fresh_redactor() {
    static const Redactor fresh({std::string(key)}, Redactor::piece_in_content);
    return fresh;
}

std::string encoded(std::string_view text, std::uint8_t how) {
    std::string escaped;
    switch (how % 4) {
        case 0: return std::string(text);
        case 1: return to_hex(text);
        case 2: return to_base64(text);
        default:
            for (const char c : text) escaped += '%' + to_hex({&c, 1});
            return escaped;
    }
}

// Nothing if the key was found.
std::optional<std::string> through_plain(std::string_view text, std::size_t step) {
    Redactor redactor = fresh_redactor();
    Buffer out;
    for (std::size_t at = 0; at < text.size(); at += step) redactor.filter(text.substr(at, step), false, out);
    redactor.filter({}, true, out);
    return redactor.removed() ? std::nullopt : std::optional(std::string(out.view()));
}

bool passes_packed(std::string_view packed, std::size_t step) {
    courier::PackedSearch search(fresh_redactor());
    Buffer out;
    bool good = true;
    for (std::size_t at = 0; good && at < packed.size(); at += step)
        good = search.filter(packed.substr(at, step), false, out);
    good = good && search.filter({}, true, out);
    HOLDS(good ? out.view() == packed : packed.starts_with(out.view()));
    return good;
}

std::string deflated(std::string_view text) {
    std::string packed(compressBound(text.size()), '\0');
    uLongf size = packed.size();
    HOLDS(compress(as_buffer(packed), &size, as_bytes(text), text.size()) == Z_OK);
    return packed.substr(0, size);
}

// As a courier does it: the redactor first, and then the reply's reader.
bool passes_as_deltas(std::string_view text, std::size_t step) {
    std::string stream;
    for (std::size_t at = 0; at < text.size(); at += step)
        stream +=
            R"(data: {"choices":[{"delta":{"content":)" + json::dump(text.substr(at, step)) + "}}]}\n\n";
    stream += "data: [DONE]\n\n";
    Redactor redactor = fresh_redactor();
    courier::ModelReply reply({.limit = 1 << 20, .dialect = Dialect::chat, .wants_stream = true});
    reply.search_with(redactor);
    std::ignore = reply.read_head({200, {}});
    redactor.filter(stream, true, reply.input());
    Buffer out;
    reply.read(true, out);
    if (redactor.removed() || reply.found_key()) return false;
    HOLDS(out.view() == stream);
    return true;
}

void check_secrets(std::string_view input) {
    Choices choices{input};
    const std::uint8_t how = choices.byte();
    const std::size_t step = 1 + choices.byte() % 40;
    const std::size_t place = choices.byte();
    std::ignore = passes_packed(choices.rest, step);
    const auto passed = through_plain(choices.rest, step);
    HOLDS(!passed || passed == choices.rest);

    // A model's text is UTF-8, and none of its deltas ends inside a character.
    std::string text(choices.rest.substr(0, 400));
    std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, ' ');
    std::ignore = passes_as_deltas(text, step);
    const std::string with_key = encoded(text.insert(std::min(place, text.size()), key), how);
    HOLDS(!through_plain(with_key, step) && !passes_packed(deflated(with_key), step));
    HOLDS(!passes_as_deltas(with_key, step));
}

Seeds secrets_seeds() {
    return {"\1\2\3some words", "\2\7\1a-word-that-is-long \\u0041%41", "\3\1\1" + deflated("text")};
}

const Target secrets_target("secrets", check_secrets, secrets_seeds);

}  // namespace
}  // namespace cordon::fuzz
