#include "gatewayd/courier/packages/archives.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cordon::packages {
namespace {

constexpr std::size_t max_line = 4096;

// The fixed part of the header that comes before each entry of a zip file.
namespace zip {
constexpr std::string_view signature = "PK\3\4";
constexpr std::size_t method = 8, stored_size = 18, name_size = 26, extra_size = 28, size = 30;
}  // namespace zip

std::size_t two_bytes(std::string_view bytes, std::size_t at) {
    return static_cast<unsigned char>(bytes[at]) + 256U * static_cast<unsigned char>(bytes[at + 1]);
}

}  // namespace

Inflater::Inflater(Wrapping wrapping, Taker take)
    : take_(std::move(take)),
      over_(inflateInit2(&stream_, wrapping == Wrapping::gzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK) {}

Inflater::~Inflater() {
    inflateEnd(&stream_);
}

void Inflater::feed(std::string_view bytes) {
    // zlib does not write there.
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 32 << 10> room{};
    for (bool filled = true; filled && !over_; filled = stream_.avail_out == 0) {
        stream_.next_out = reinterpret_cast<Bytef*>(room.data());
        stream_.avail_out = room.size();
        const int result = inflate(&stream_, Z_NO_FLUSH);
        over_ = (result != Z_OK && result != Z_BUF_ERROR) || stream_.total_out > max_unpacked;
        take_({room.data(), room.size() - stream_.avail_out});
    }
}

PythonFile::PythonFile(std::string_view name, Leads& leads)
    : leads_(leads), searching_(name.ends_with(".whl")) {
    if (!name.ends_with(".tar.gz")) return;
    // Its PKG-INFO is plain text in the archive. These two build a package that names no other tool.
    inflater_.emplace(Inflater::Wrapping::gzip, [this](std::string_view text) { read_metadata(text); });
    leads_.add_name("setuptools");
    leads_.add_name("wheel");
}

void PythonFile::feed(std::string_view bytes) {
    if (searching_) return find_metadata(bytes);
    if (inflater_) return inflater_->feed(bytes);
    bytes = bytes.substr(0, left_);
    left_ -= bytes.size();
    read_metadata(bytes);
}

// A zip file's directory comes last, when its entries have passed, so the entry is found by its own header.
void PythonFile::find_metadata(std::string_view bytes) {
    std::string_view rest = unsearched_.append(bytes);
    for (std::size_t at = rest.find(zip::signature); at != rest.npos; at = rest.find(zip::signature, 1)) {
        rest.remove_prefix(at);
        if (rest.size() < zip::size) break;
        const std::string_view name = rest.substr(zip::size, two_bytes(rest, zip::name_size));
        if (name.size() < two_bytes(rest, zip::name_size) && name.size() < max_line) break;
        if (!name.ends_with(".dist-info/METADATA") || name.find('/') != name.rfind('/')) continue;
        const std::size_t start = zip::size + name.size() + two_bytes(rest, zip::extra_size);
        if (rest.size() < start) break;

        searching_ = false;
        left_ = two_bytes(rest, zip::stored_size) + (two_bytes(rest, zip::stored_size + 2) << 16);
        if (two_bytes(rest, zip::method) == Z_DEFLATED)
            inflater_.emplace(Inflater::Wrapping::none,
                              [this](std::string_view text) { read_metadata(text); });
        return feed(rest.substr(start));
    }
    // What is kept may be the start of a header.
    unsearched_.erase(0, unsearched_.size() - std::min(rest.size(), 2 * max_line));
}

void PythonFile::read_metadata(std::string_view bytes) {
    constexpr std::string_view field = "\nRequires-Dist:";
    std::string_view rest = unread_.append(bytes);
    for (std::size_t at = rest.find(field); at != rest.npos; at = rest.find(field)) {
        const std::size_t start = at + field.size(), end = rest.find('\n', start);
        if (end == rest.npos) break;
        leads_.add_name(name_in_requirement(rest.substr(start, end - start)));
        rest.remove_prefix(end);
    }
    unread_.erase(0, unread_.size() - std::min(rest.size(), max_line));
}

}  // namespace cordon::packages
