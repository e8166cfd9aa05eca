// One checkpoint of the workspace or of HOME, as a call to that sink.
//
// The request is the list of changed paths, which the policy judges. The files follow in pieces, and the
// guard does not read them: it stores the list beside them, and `cordon apply` takes no path that the list
// lacks.
#pragma once

#include <array>

#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd {

struct Journal {
    std::array<int, 2> files{};
    std::uint64_t limit = 0;  // 0 where the layer is on disk itself, and a checkpoint only records that.
    bool sync = false;
    std::uint64_t generation = 0, size = 0;  // Up to the last whole checkpoint.
};

// `note_approval` records that `cordon apply` must ask, and is false if it cannot.
[[nodiscard]] std::unique_ptr<Sink> make_storage(const SinkPlan& plan, Journal& journal, bool fresh,
                                                 std::function<bool()> note_approval);

}  // namespace cordon::gatewayd
