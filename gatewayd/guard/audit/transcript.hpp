// This run's transcript, for writing. The key that opens it never comes to this host.
#pragma once

#include "common/protocol/plan.hpp"
#include "gatewayd/guard/audit/log.hpp"
#include "gatewayd/guard/audit/transcript_format.hpp"

namespace cordon::audit {

// In a run without [transcript] it admits everything, and keeps nothing. `cordon try` takes the recipient
// away, and then it has the ceiling and keeps nothing.
class TranscriptWriter {
public:
    // From now on, a row that vouches for the file comes before any row that follows a write to it.
    TranscriptWriter(const Plan& plan, Log& log);
    TranscriptWriter(const TranscriptWriter&) = delete;
    TranscriptWriter& operator=(const TranscriptWriter&) = delete;
    ~TranscriptWriter() { log_.before_row = {}; }

    [[nodiscard]] bool is_on() const { return on_; }
    [[nodiscard]] bool admits(LabelSet labels) const { return cordon::admits(ceiling_, labels); }

    // Adds to a part of a call, such as "request". After one failure, every later call fails.
    [[nodiscard]] bool keep(std::int64_t call, std::string_view part, std::string_view bytes);

private:
    [[nodiscard]] std::string begin(std::string_view recipient);
    [[nodiscard]] std::string encrypt(std::string_view message);
    [[nodiscard]] bool write(std::string_view bytes);
    [[nodiscard]] bool vouch();
    bool fail(int error);

    Log& log_;
    const bool on_;
    const bool fsync_;
    const LabelSet ceiling_;
    crypto_secretstream_xchacha20poly1305_state stream_{};
    RunningDigest written_;
    std::int64_t vouched_ = 0;  // The length in the last `transcript` row.
    bool failed_ = false;
};

}  // namespace cordon::audit
