#include "gatewayd/model/media.hpp"

#include <algorithm>
#include <array>

#include "gatewayd/model/shapes.hpp"

namespace cordon::model {
namespace {

constexpr std::string_view inline_media_types =
    "image/png image/jpeg image/jpg image/gif image/webp "
    "audio/wav audio/x-wav audio/mpeg audio/mp3 audio/mp4 audio/ogg audio/flac audio/webm audio/pcm "
    "video/mp4 video/webm video/jpeg "
    "application/pdf application/json application/octet-stream text/plain text/csv text/markdown";

// A table, because images run to megabytes and branches on their bytes are unpredictable.
constexpr auto base64_alphabet = [] {
    std::array<bool, 256> table{};
    for (const char c :
         std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n")) {
        table[static_cast<unsigned char>(c)] = true;
    }
    return table;
}();

}  // namespace

bool is_base64(std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return base64_alphabet[static_cast<unsigned char>(c)]; });
}

bool is_inline_url(std::string_view url) {
    constexpr std::string_view scheme = "data:";
    constexpr std::string_view marker = ";base64,";
    if (!url.starts_with(scheme)) return false;
    url.remove_prefix(scheme.size());
    const std::string_view media_type = url.substr(0, url.find(';'));
    url.remove_prefix(media_type.size());
    return is_listed(inline_media_types, media_type) && url.starts_with(marker) &&
           is_base64(url.substr(marker.size()));
}

bool is_web_url(std::string_view url) {
    return url.starts_with("https://") || url.starts_with("http://");
}

}  // namespace cordon::model
