#include "gatewayd/guard/audit/transcript.hpp"

#include <endian.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"

namespace cordon::audit {
namespace {

constexpr int transcript_file = gatewayd_slot::transcript;

}  // namespace

TranscriptWriter::TranscriptWriter(const Plan& plan, Log& log)
    : log_(log),
      on_(plan.transcript && !plan.transcript->recipient.empty()),
      fsync_(plan.fsync),
      ceiling_(plan.transcript ? plan.transcript->ceiling : ~LabelSet{0}) {
    if (!on_) return;
    if (!write(begin(plan.transcript->recipient)))
        refuse("cannot write the transcript; free some space, or choose another --state-dir");
    // The run's first row stays its `start`.
    log_.before_row = [this] { return log_.tally().rows == 0 || vouch(); };
}

bool TranscriptWriter::keep(std::int64_t call, std::string_view part, std::string_view bytes) {
    if (!on_) return true;
    for (std::size_t at = 0; at < bytes.size() && !failed_; at += max_piece) {
        if (!write(encrypt(fmt::format("{} {}\n{}", call, part, bytes.substr(at, max_piece))))) break;
    }
    return !failed_ || MUTATED(transcript_failure);
}

std::string TranscriptWriter::begin(std::string_view recipient) {
    std::array<unsigned char, crypto_box_PUBLICKEYBYTES> box_key{};
    std::string key(stream_key_size, '\0');  // On the heap, which is wiped as it is freed.
    std::string box(sealed_key_size, '\0');
    std::string header(stream_header_size, '\0');
    crypto_secretstream_xchacha20poly1305_keygen(as_buffer(key));
    if (crypto_sign_ed25519_pk_to_curve25519(box_key.data(), as_bytes(recipient)) != 0 ||
        crypto_box_seal(as_buffer(box), as_bytes(key), key.size(), box_key.data()) != 0) {
        reject("transcript.recipient is not a usable key; `cordon keygen` makes one");
    }
    crypto_secretstream_xchacha20poly1305_init_push(&stream_, as_buffer(header), as_bytes(key));
    return std::string(transcript_magic) + box + header;
}

std::string TranscriptWriter::encrypt(std::string_view message) {
    const std::uint32_t length = htole32(static_cast<std::uint32_t>(message.size() + record_overhead));
    std::string record(reinterpret_cast<const char*>(&length), length_size);
    record.resize(length_size + message.size() + record_overhead);
    // Each record changes the key, so not even this process's memory opens the ones before.
    crypto_secretstream_xchacha20poly1305_push(&stream_, as_buffer(record) + length_size, nullptr,
                                               as_bytes(message), message.size(), nullptr, 0,
                                               crypto_secretstream_xchacha20poly1305_TAG_REKEY);
    return record;
}

bool TranscriptWriter::write(std::string_view bytes) {
    const ssize_t done = ::pwrite(transcript_file, bytes.data(), bytes.size(), written_.length());
    if (done != static_cast<ssize_t>(bytes.size())) {
        const int error = done < 0 ? errno : ENOSPC;
        // Half a record is of no use, and its room may let the ending have its row.
        [[maybe_unused]] const int cut = ::ftruncate(transcript_file, written_.length());
        return fail(error);
    }
    written_.add(bytes);
    struct stat about{};
    if (::fstat(transcript_file, &about) != 0 || about.st_nlink == 0) return fail(ENOENT);
    return true;
}

bool TranscriptWriter::vouch() {
    if (vouched_ == written_.length()) return true;
    vouched_ = written_.length();  // First, since the row below comes here too.
    if (fsync_ && ::fdatasync(transcript_file) != 0) return fail(errno);
    const std::string digest = written_.hex();
    if (log_.append({.kind = Kind::transcript, .bytes = vouched_, .digest = digest})) return true;
    vouched_ = 0;
    return false;
}

bool TranscriptWriter::fail(int error) {
    failed_ = true;
    log_.fail(error);
    return false;
}

}  // namespace cordon::audit
