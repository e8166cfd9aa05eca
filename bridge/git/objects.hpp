// How git names content, and how its patches carry content that is not text.
#pragma once

#include <sys/stat.h>

#include "common/files/patch.hpp"

namespace cordon::git {

// A file's or a link's state, as a patch records it.
[[nodiscard]] patch::Version version_of(const struct stat& about, std::string_view content);
[[nodiscard]] std::string blob_id(std::string_view content);

// The body of a binary change: all of the new content, deflated, in base 85.
[[nodiscard]] std::string encode_literal(std::string_view content);
// Nothing if the body is damaged, or would give more than `limit` bytes.
[[nodiscard]] std::optional<std::string> decode_literal(std::string_view body, std::size_t limit);

}  // namespace cordon::git
