// Searches gzip or deflate content for secrets, and passes it on still compressed, so that a file arrives as
// it is stored.
#pragma once

#include <zlib.h>

#include <cstddef>
#include <string_view>

#include "common/sys/buffer.hpp"
#include "gatewayd/courier/redactor.hpp"

namespace cordon::courier {

class PackedSearch {
public:
    explicit PackedSearch(const Redactor& fresh);
    PackedSearch(const PackedSearch&) = delete;
    PackedSearch& operator=(const PackedSearch&) = delete;
    ~PackedSearch();

    // Appends what is known to hold no part of a secret. False if the bytes cannot be unpacked, or hold one.
    [[nodiscard]] bool filter(std::string_view bytes, bool last, Buffer& out);

    [[nodiscard]] bool found() const { return in_text_.removed() || in_wrapping_.removed(); }

private:
    [[nodiscard]] bool search_unpacked(std::string_view bytes);

    z_stream stream_{};
    bool between_members_ = true;
    Redactor in_text_, in_wrapping_;  // The wrapping can hold a file's name and a comment.
    // Both are kept back. `older_` may go when the text has been searched far enough past its end.
    Buffer older_, newer_;
    std::size_t searched_past_older_ = 0;
    Buffer unpacked_, ignored_;
};

}  // namespace cordon::courier
