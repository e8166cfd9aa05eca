#include "gatewayd/model/media.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "gatewayd/model/dialect.hpp"

namespace cordon::model {
namespace {

constexpr std::string_view inert_media_types =
    "image/png image/jpeg image/jpg image/gif image/webp image/heic image/heif "
    "audio/wav audio/x-wav audio/mpeg audio/mp3 audio/mp4 audio/ogg audio/flac audio/webm audio/pcm "
    "video/mp4 video/webm video/jpeg "
    "application/pdf application/json application/octet-stream application/yaml application/x-yaml "
    "application/toml application/javascript application/typescript application/x-sh "
    "application/vnd.openxmlformats-officedocument.* "
    "text/plain text/csv text/tab-separated-values text/markdown text/javascript text/x-*";

bool is_token(std::string_view text) {
    return !text.empty() &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.+-") ==
               text.npos;
}

// A table, because images run to megabytes and branches on their bytes are unpredictable.
constexpr auto base64_alphabet = [] {
    std::array<bool, 256> table{};
    for (const char c :
         std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_=\r\n")) {
        table[static_cast<unsigned char>(c)] = true;
    }
    return table;
}();

}  // namespace

bool is_base64(std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return base64_alphabet[static_cast<unsigned char>(c)]; });
}

std::optional<std::string_view> inline_type(std::string_view url) {
    if (take_word(url, ':') != "data") return std::nullopt;
    const std::string_view media_type = take_word(url, ';');
    std::string_view subtype = media_type;
    if (!is_token(take_word(subtype, '/')) || !is_token(subtype)) return std::nullopt;
    if (url.starts_with("charset=")) {
        std::ignore = take_word(url, '=');
        if (!is_token(take_word(url, ';'))) return std::nullopt;
    }
    constexpr std::string_view marker = "base64,";
    if (!url.starts_with(marker) || !is_base64(url.substr(marker.size()))) return std::nullopt;
    return media_type;
}

bool is_inert(std::string_view media_type) {
    return is_listed(inert_media_types, media_type);
}

bool is_web_url(std::string_view url) {
    return url.starts_with("https://") || url.starts_with("http://");
}

}  // namespace cordon::model
