// What the reader does for each command. Each returns the exit code.
#pragma once

#include "gatewayd/reader/stored.hpp"

namespace cordon::reader {

struct Query {
    bool json = false;
    bool live = false;  // The run's inspector is still running.
    bool strict = false;
    std::string head;  // From --head; empty to take the report's.
    std::string key;   // From --key: its 32 bytes, or empty.
    std::string sink, reason;
    std::optional<std::int64_t> since_us;
    std::vector<std::string> tags;  // Each is KEY=VALUE.
};

int show(const Stored& run, const Query& query);
int verify(const Stored& run, const Query& query);
int write_page(const Stored& run, const Query& query);
int write_missed_spans(const Stored& run, const Query& query);
int fold(const Stored& run, const Query& query);

// Starts one reader for each of the folders on stdin that the index in `state` cannot speak for, and itself
// opens no file of a run.
int search_each(const Query& query, const std::string& state);

}  // namespace cordon::reader
