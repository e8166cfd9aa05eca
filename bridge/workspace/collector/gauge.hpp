// Tells when the agent's layers have no room left.
#pragma once

#include <optional>
#include <vector>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {

class Gauge {
public:
    // A `limit` of 0 leaves it to the file system, as in memory. On disk the kernel has no quota to give a
    // user, so the layers are measured: at once when the disk has lost much room, and otherwise now and then.
    Gauge(int layers, std::uint64_t limit);

    // Nothing while there is room. Otherwise, the last time at which there still was some.
    [[nodiscard]] std::optional<std::int64_t> out_of_room();

private:
    [[nodiscard]] std::uint64_t measure(const std::string& folder);

    int layers_;
    std::uint64_t limit_, used_ = 0, free_then_ = 0;
    bool saw_all_ = true;
    Millis next_measure_{};
    std::int64_t good_at_ = time_now();
};

}  // namespace cordon::workspace
