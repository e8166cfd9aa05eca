#pragma once

#include "common/sys/fd.hpp"
#include "gatewayd/guard/audit/log.hpp"

namespace cordon::audit {

// Chains what the inspector has said, since the last call, of what runs: one "KIND DETAIL" a line.
// It speaks before the guard starts, and again before `admit`.
[[nodiscard]] inline bool chain_facts(Log& log) {
    const auto text = read_all(gatewayd_slot::facts, 64 << 20);
    if (!text) return false;
    std::vector<Row> rows;
    for (std::string_view rest = *text; rest.contains('\n'); rest.remove_prefix(rest.find('\n') + 1)) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        const std::size_t space = line.find(' ');
        rows.push_back({.kind = Kind::fact, .fact = line.substr(0, space), .detail = line.substr(space + 1)});
    }
    return log.append_all(rows);
}

}  // namespace cordon::audit
