// Follows a stored transcript along the audit's rows.
#pragma once

#include <map>

#include "gatewayd/guard/audit/transcript_format.hpp"
#include "gatewayd/reader/rows.hpp"

namespace cordon::reader {

// Needs no key.
class TranscriptCheck {
public:
    explicit TranscriptCheck(const StoredFile& file) : file_(file) {}

    // Whether the file, as far as this `transcript` row goes, is what the row says.
    [[nodiscard]] bool matches(const StoredRow& row);
    // Whether the file goes on after the last row that matched.
    [[nodiscard]] bool has_more() const { return file_.size() > digest_.length(); }

private:
    const StoredFile& file_;
    audit::RunningDigest digest_;
};

class TranscriptReader {
public:
    struct Piece {
        std::int64_t call = 0;
        std::string part, bytes;
    };

    // `seed` is the auditor's private key. Throws a Failure if the file is not for that key.
    TranscriptReader(const StoredFile& file, std::string_view seed);

    // Nothing if no whole record lies before `end`, or if it does not decrypt.
    [[nodiscard]] std::optional<Piece> next(std::int64_t end);
    [[nodiscard]] std::int64_t position() const { return position_; }

private:
    const StoredFile& file_;
    crypto_secretstream_xchacha20poly1305_state stream_{};
    std::int64_t position_ = 0;
};

}  // namespace cordon::reader
