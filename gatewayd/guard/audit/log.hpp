// This run's audit.db, for writing.
#pragma once

#include <functional>
#include <span>

#include "common/protocol/control.hpp"
#include "gatewayd/guard/audit/row.hpp"
#include "gatewayd/guard/audit/sqlite.hpp"

namespace cordon::audit {

// How a call ended for the agent. A failed call counts as denied too.
enum class Counted : std::uint8_t { allowed, denied, failed };

class Log {
public:
    // Creates audit.db in the working directory. Opens and removes no file after this.
    Log(bool fsync, int tally_file);

    // True once the row is committed to a file that is still in the run's folder.
    [[nodiscard]] bool append(const Row& row);
    // The same for several rows, with one commit.
    [[nodiscard]] bool append_all(std::span<const Row> rows);

    void count(Counted how);
    void count_removed(std::uint64_t members);
    void count_exported(std::uint64_t rows);
    // What the run holds now. `labels` is a LabelSet.
    void publish(std::uint64_t labels, bool untrusted);
    void publish(Tally::Kept Tally::* part, const Tally::Kept& kept);
    // For the supervisors, which move the deadline by this much.
    void publish_approval_time(Millis time);
    // Says that a part of the run's record was lost. `error` is an errno; ENOENT for a deleted file.
    void fail(int error);
    [[nodiscard]] const Tally& tally() const { return tally_; }

    // Writes the ending's row, with the counts, and folds the write-ahead log into the database.
    // Nothing is written or counted afterwards.
    void close(const Row& last);

    std::function<void(const Cells&, std::string_view hash)> on_row;
    // Called before rows are added. If it gives false, they are not.
    std::function<bool()> before_row;
    // Called once, from inside the call that failed.
    std::function<void()> on_failure;

private:
    [[nodiscard]] bool run(const char* sql) const;
    [[nodiscard]] bool insert(const Cells& cells, std::string_view hash) const;
    [[nodiscard]] int cause_of_failure() const;
    void write_tally() const;

    Database database_;
    Statement insert_;
    std::array<ino_t, 2> inodes_{};  // Of the database and its write-ahead log.
    std::string head_ = genesis;
    Tally tally_{};
    int tally_file_;
};

// A payload's digest, under two random keys that are made for the run and never stored. Equal payloads of one
// run have equal digests, and a reader of the audit cannot compute the digest of a guess.
//
// It is a 128-bit keyed BLAKE2b of the payload's Poly1305 tag, which takes a tenth of the time of BLAKE2b
// over the whole payload. As an authenticator, Poly1305 must never use a key twice, because two tags reveal
// it. Here it is only a universal hash: BLAKE2b hides every tag, so nobody can learn the key or choose two
// payloads that collide. For that reason a tag must never be stored or shown.
class KeyedDigest {
public:
    KeyedDigest();
    KeyedDigest& add(std::string_view bytes);
    // Ends the digest, so it may be called only once.
    [[nodiscard]] std::string hex();

private:
    crypto_onetimeauth_state state_{};
};

}  // namespace cordon::audit
