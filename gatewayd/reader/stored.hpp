// The files of one run, open and unread.
#pragma once

#include <cstdint>

#include "common/json/json.hpp"
#include "common/sys/fd.hpp"

namespace cordon::reader {

enum class Access : std::uint8_t { read, write };

struct StoredFile {
    std::string_view name;
    Fd fd;
    int error = 0;  // Why it is not open.
    std::int64_t size_when_opened = 0;

    [[nodiscard]] bool missing() const { return error == ENOENT; }
    [[nodiscard]] bool unreadable() const { return error != 0 && !missing(); }
    [[nodiscard]] std::string why_unreadable() const;
    [[nodiscard]] std::int64_t size() const;
    [[nodiscard]] bool has_grown() const { return size() > size_when_opened; }
    // Fewer bytes at the file's end.
    [[nodiscard]] std::string read(std::int64_t offset, std::size_t count) const;
    // Null if it is not a JSON file of at most 1 MiB.
    [[nodiscard]] json::Value json() const;
};

struct Stored {
    std::string name;  // Of its folder.
    // The report is opened first. So unless it has grown since, the other files are no older than it is.
    StoredFile report, database, wal, wal_index, receipt, transcript, exported;
};

[[nodiscard]] Stored open_stored(const std::string& folder, Access access);

}  // namespace cordon::reader
