#include "bridge/git/objects.hpp"

#include <sha1.h>
#include <zlib.h>

#include <array>
#include <charconv>

namespace cordon::git {
namespace {

constexpr std::string_view base85_digits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
// A line starts with the letter for its number of bytes, from 1 to 52.
constexpr std::string_view length_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view literal_word = "literal ";

const std::uint8_t* bytes_of(std::string_view text) {
    return reinterpret_cast<const std::uint8_t*>(text.data());
}

void encode_line(std::string& out, std::string_view bytes) {
    out.push_back(length_letters[bytes.size() - 1]);
    for (std::size_t start = 0; start < bytes.size(); start += 4) {
        std::uint32_t group = 0;
        for (std::size_t i = start; i < start + 4; ++i)
            group = group << 8 | (i < bytes.size() ? bytes_of(bytes)[i] : 0);
        std::array<char, 5> digits{};
        for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
            *digit = base85_digits[group % 85];
            group /= 85;
        }
        out.append(digits.data(), digits.size());
    }
    out.push_back('\n');
}

bool decode_line(std::string& out, std::string_view line) {
    const std::size_t size = length_letters.find(line.front()) + 1;
    const std::size_t groups = (size + 3) / 4;
    if (size == 0 || line.size() != groups * 5 + 2) return false;
    const std::size_t end = out.size() + size;
    for (std::size_t i = 0; i < groups; ++i) {
        std::uint32_t group = 0;
        for (const char digit : line.substr(1 + i * 5, 5)) {
            const std::size_t value = base85_digits.find(digit);
            if (value == std::string_view::npos) return false;
            group = group * 85 + static_cast<std::uint32_t>(value);
        }
        for (const int shift : {24, 16, 8, 0}) out.push_back(static_cast<char>(group >> shift));
    }
    out.resize(end);
    return true;
}

}  // namespace

std::string blob_id(std::string_view content) {
    const std::string head = "blob " + std::to_string(content.size()) + '\0';
    SHA1_CTX state{};
    SHA1Init(&state);
    SHA1Update(&state, bytes_of(head), head.size());
    SHA1Update(&state, bytes_of(content), content.size());
    std::array<char, SHA1_DIGEST_STRING_LENGTH> digits{};
    return SHA1End(&state, digits.data());
}

patch::Version version_of(const struct stat& about, std::string_view content) {
    if (S_ISLNK(about.st_mode)) return {patch::Mode::link, blob_id(content)};
    return {(about.st_mode & S_IXUSR) != 0 ? patch::Mode::executable : patch::Mode::file, blob_id(content)};
}

std::string encode_literal(std::string_view content) {
    uLongf size = ::compressBound(content.size());
    std::string deflated(size, '\0');
    if (::compress2(reinterpret_cast<Bytef*>(deflated.data()), &size, bytes_of(content), content.size(),
                    Z_BEST_SPEED) != Z_OK) {
        throw std::bad_alloc();
    }
    deflated.resize(size);
    std::string body = std::string(literal_word) + std::to_string(content.size()) + "\n";
    for (std::size_t start = 0; start < deflated.size(); start += length_letters.size())
        encode_line(body, std::string_view(deflated).substr(start, length_letters.size()));
    return body + "\n";
}

std::optional<std::string> decode_literal(std::string_view body, std::size_t limit) {
    const std::string_view head = patch::take_line(body);
    if (!head.starts_with(literal_word)) return std::nullopt;
    std::size_t size = 0;
    const auto parsed = std::from_chars(head.data() + literal_word.size(), head.data() + head.size(), size);
    if (parsed.ec != std::errc() || size > limit) return std::nullopt;

    std::string deflated;
    for (std::string_view line = patch::take_line(body); line != "\n"; line = patch::take_line(body)) {
        if (line.empty() || !decode_line(deflated, line)) return std::nullopt;
    }
    std::string content(size, '\0');
    uLongf filled = size;
    const int outcome =
        ::uncompress(reinterpret_cast<Bytef*>(content.data()), &filled, bytes_of(deflated), deflated.size());
    if (outcome != Z_OK || filled != size) return std::nullopt;
    return content;
}

}  // namespace cordon::git
