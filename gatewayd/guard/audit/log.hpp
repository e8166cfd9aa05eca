// This run's audit.db, for writing.
#pragma once

#include <functional>

#include "common/protocol/control.hpp"
#include "gatewayd/guard/audit/row.hpp"
#include "gatewayd/guard/audit/sqlite.hpp"

namespace cordon::audit {

class Log {
public:
    // Creates audit.db in the working directory. Opens no file after this.
    Log(bool fsync, int tally_file);

    // True once the row is committed. A failure leaves the chain as it was.
    [[nodiscard]] bool append(const Row& row);

    void count(bool allowed);
    [[nodiscard]] const Tally& tally() const { return tally_; }
    // Writes the ending's row and folds the write-ahead log into the database.
    void close(const Row& last);

    std::function<void(const Cells&, std::string_view hash)> on_row;

private:
    void publish() const;

    Database database_;
    Statement insert_;
    std::string head_ = genesis;
    Tally tally_{};
    int tally_file_;
};

// Payload digests. The keys are random and never stored, so a digest tells equal payloads within one
// run apart from unequal ones, and cannot confirm a guess.
class KeyedDigest {
public:
    KeyedDigest();
    KeyedDigest& add(std::string_view bytes);
    [[nodiscard]] std::string hex();

private:
    crypto_onetimeauth_state state_{};
};

}  // namespace cordon::audit
