#include "gatewayd/courier/packed.hpp"

#include <utility>

namespace cordon::courier {
namespace {

constexpr int gzip_or_zlib = MAX_WBITS + 32;
constexpr std::size_t step = 64 << 10;
// Empty blocks can go on for ever, and bring the search no further.
constexpr std::size_t max_kept_back = 1 << 20;

}  // namespace

PackedSearch::PackedSearch(const Redactor& fresh) : in_text_(fresh), in_wrapping_(fresh) {
    inflateInit2(&stream_, gzip_or_zlib);  // If it fails, so does every later call.
}

PackedSearch::~PackedSearch() {
    inflateEnd(&stream_);
}

bool PackedSearch::filter(std::string_view bytes, bool last, Buffer& out) {
    if (!search_unpacked(bytes)) return false;
    in_text_.filter({}, last, ignored_);
    in_wrapping_.filter(bytes, last, ignored_);
    ignored_.clear();
    newer_.append(bytes);
    if (found() || newer_.size() > max_kept_back || (last && !between_members_)) return false;
    if (last || searched_past_older_ > 2 * Redactor::max_kept_back) {
        out.append(older_.view());
        older_.clear();
        std::swap(older_, newer_);
        searched_past_older_ = 0;
    }
    if (last) out.append(older_.view());
    return true;
}

bool PackedSearch::search_unpacked(std::string_view bytes) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = static_cast<uInt>(bytes.size());
    for (bool more = !bytes.empty(); more && !found();) {
        stream_.next_out = reinterpret_cast<Bytef*>(unpacked_.room(step).data());
        stream_.avail_out = step;
        const int result = inflate(&stream_, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return false;
        unpacked_.commit(step - stream_.avail_out);
        searched_past_older_ += unpacked_.size();
        in_text_.filter(unpacked_.view(), false, ignored_);
        unpacked_.clear();
        ignored_.clear();
        between_members_ = result == Z_STREAM_END;
        more = stream_.avail_in > 0 || (stream_.avail_out == 0 && !between_members_);
        if (between_members_) inflateReset(&stream_);
    }
    return true;
}

}  // namespace cordon::courier
