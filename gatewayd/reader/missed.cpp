// For cordon audit export: the rows that no collector has accepted, as requests that are ready to send.
#include <algorithm>
#include <vector>

#include "common/protocol/exported.hpp"
#include "gatewayd/guard/audit/spans.hpp"
#include "gatewayd/reader/output.hpp"
#include "gatewayd/reader/verbs.hpp"
#include "gatewayd/reader/verdict.hpp"

namespace cordon::reader {

int write_missed_spans(const Stored& run, const Query& query) {
    constexpr std::size_t batch_bytes = 512 << 10;
    const std::size_t size = std::min<std::size_t>(run.exported.size(), exported::max_file);
    const std::vector<exported::Rows> accepted = exported::read_lines(run.exported.read(0, size));
    audit::Spans spans;
    const auto put_batch = [&spans] {
        const audit::Spans::Batch batch = spans.take();
        put(exported::BatchHead{batch.rows, batch.count, batch.body.size()}.bytes());
        put(batch.body);
    };
    const Verdict verdict = judge(run, query, [&](const StoredRow& row) {
        spans.learn(row.cells, row.hash);
        const std::int64_t seq = row.number(Column::seq);
        const auto range = std::ranges::lower_bound(accepted, seq, {}, &exported::Rows::last);
        if (range == accepted.end() || seq < range->first) spans.add(row.cells, row.hash);
        if (spans.bytes() >= batch_bytes) put_batch();
    });
    if (spans.bytes() > 0) put_batch();
    // The inspector sends nothing unless this exits 0.
    if (verdict.exit_code(query) == 0) return 0;
    complain(std::string(verdict.finding.word()) + ": " + verdict.finding.why);
    return 1;
}

}  // namespace cordon::reader
