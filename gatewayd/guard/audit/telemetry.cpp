#include "gatewayd/guard/audit/telemetry.hpp"

#include <fcntl.h>

#include "common/text/failure.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::size_t max_queued_bytes = 1 << 20;  // Beyond it, new rows are left for `cordon audit export`.
constexpr Millis batch_delay{100};
constexpr Millis export_timeout{5000};

}  // namespace

Telemetry::Telemetry(Http& http, const Endpoint& collector, audit::Log& log)
    : http_(http),
      route_(http.route(collector)),
      log_(log),
      exported_(::open(exported::file_name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600)),
      timer_([this] {
          transfer_.reset();
          flush();
      }) {
    if (!exported_ || !write_all(exported_.get(), exported::heading))
        refuse("cannot write in the run's folder; free some space, or choose another --state-dir");
}

void Telemetry::add(const audit::Cells& cells, std::string_view hash) {
    spans_.learn(cells, hash);
    if (spans_.bytes() >= max_queued_bytes) return;
    spans_.add(cells, hash);
    if (!timer_.active()) timer_.start(batch_delay);
    if (spans_.bytes() >= max_queued_bytes / 4) flush();
}

void Telemetry::flush() {
    if (transfer_ || spans_.bytes() == 0) return;
    audit::Spans::Batch batch = spans_.take();
    under_way_ = batch.rows;
    transfer_.emplace(http_, route_, export_request(route_, std::move(batch.body)),
                      [this] { finish_export(); });
    timer_.start(export_timeout);
}

// A failed batch is not retried. The audit is the record, and `cordon audit export` sends it from there.
void Telemetry::finish_export() {
    transfer_->body.clear();
    if (!transfer_->done()) return;
    if (was_accepted(*transfer_)) {
        write_all(exported_.get(), under_way_.line());
        log_.count_exported(under_way_.last - under_way_.first + 1);
    }
    transfer_.reset();
    timer_.start(batch_delay);
}

}  // namespace cordon::gatewayd
