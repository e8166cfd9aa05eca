// STATE/.index: what each run's reader printed the last time, so that a search need not start one for every
// run.
//
// It is never believed over a chain. An entry is made only of a run that verified, and its checksum covers
// the kernel's record of that run's files, so it is void once any of them has changed, and so is an entry
// that was edited. The run is then read again. Only the account's own index is used, and deleting it loses
// nothing.
#pragma once

#include <sodium.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/sys/fd.hpp"

namespace cordon::reader {

// The inode, size and change time of each file that a verdict rests on. Nothing if one has changed so
// recently that the next change might get the same time.
[[nodiscard]] std::optional<std::string> stamp_of(const std::string& folder);

class Index {
public:
    using Take = std::function<void(std::string_view piece)>;

    // With a folder that is another account's or cannot be written, or with "", it has and keeps nothing.
    explicit Index(std::string state);

    [[nodiscard]] bool is_current(const std::string& run, std::string_view stamp);
    // An entry that is current. False if it cannot be read.
    [[nodiscard]] bool replay(const std::string& run, const Take& take);

    // A new entry, in pieces. It counts only once it is committed.
    void begin(std::string_view stamp);
    void append(std::string_view piece);
    void commit(const std::string& run);

    // Drops the entries that were replaced, and those of runs that are gone.
    void compact();

private:
    using Checksum = std::array<unsigned char, crypto_generichash_BYTES_MIN>;
    struct Head {
        std::array<char, 16> run{};
        Checksum checksum{};
        std::int64_t size = 0;  // Of the bytes that follow.
    };
    struct Entry {
        std::int64_t offset = 0;
        Head head;
        bool used = false;
    };

    void read_heads();
    [[nodiscard]] bool read_range(std::int64_t offset, std::int64_t size, const Take& take);
    [[nodiscard]] bool write_at(std::int64_t offset, std::string_view bytes) const;

    std::string state_;
    Fd file_;
    std::map<std::string, Entry> entries_;
    std::int64_t end_ = 0;
    std::string block_ = std::string(64 << 10, '\0');

    std::optional<std::int64_t> begun_size_;  // Of the entry that is being written.
    crypto_generichash_state begun_sum_{};
};

}  // namespace cordon::reader
