#include "bridge/stdio/frame.hpp"

#include "common/json/json.hpp"

namespace cordon::bridge {

std::optional<Frame> parse_frame(std::string_view line) {
    auto parsed = json::parse(line, {.levels = 1});
    if (!parsed) return std::nullopt;
    json::Value& frame = *parsed;
    if (frame.object().size() != 2 || !frame["operation"].is_string() ||
        !frame["arguments"].folded().starts_with('{')) {
        return std::nullopt;
    }
    return Frame{std::string(frame["operation"].string()), frame.take("arguments").take_folded()};
}

bool Demultiplexer::split(Buffer& raw, Buffer& out, Buffer& err) {
    constexpr std::size_t header_size = 8;
    while (remaining_ > 0 ? !raw.empty() : raw.size() >= header_size) {
        const std::string_view bytes = raw.view();
        if (remaining_ > 0) {
            const std::string_view piece = bytes.substr(0, remaining_);
            (to_err_ ? err : out).append(piece);
            remaining_ -= piece.size();
            raw.consume(piece.size());
            continue;
        }
        if ((bytes[0] != 1 && bytes[0] != 2) || bytes[1] != 0 || bytes[2] != 0 || bytes[3] != 0) return false;
        to_err_ = bytes[0] == 2;
        for (const char c : bytes.substr(4, 4)) remaining_ = remaining_ << 8 | static_cast<unsigned char>(c);
        raw.consume(header_size);
    }
    return true;
}

}  // namespace cordon::bridge
