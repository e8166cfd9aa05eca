#include "gatewayd/exporter/main.hpp"

#include <cstdlib>
#include <optional>

#include "common/protocol/exported.hpp"
#include "common/sys/helper.hpp"
#include "common/sys/loop.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/guard/audit/telemetry.hpp"

namespace cordon::gatewayd {
namespace {

class Exporter {
public:
    explicit Exporter(const Plan& plan)
        : http_(plan),
          collector_(http_.route(plan.telemetry.value())),
          inspector_(Fd(exporter_slot::batches), [this] { take_batch(); }) {
        inspector_.read(true);
    }

private:
    void take_batch() {
        if (inspector_.ended()) std::_Exit(0);
        std::string_view input = inspector_.input.view();
        const auto batch = exported::take_batch(input);
        if (transfer_ || !batch) return;
        transfer_.emplace(http_, collector_, export_request(collector_, std::string(batch->body)),
                          [this] { answer_when_done(); });
        inspector_.input.consume(inspector_.input.size() - input.size());
    }

    void answer_when_done() {
        transfer_->body.clear();
        if (!transfer_->done()) return;
        exported::Answer answer = exported::Answer::unreachable;
        if (transfer_->status() != 0)
            answer = was_accepted(*transfer_) ? exported::Answer::accepted : exported::Answer::refused;
        inspector_.write({static_cast<char>(answer) + transfer_->trouble()});
        transfer_.reset();
    }

    Http http_;
    const Route& collector_;
    Stream inspector_;
    std::optional<Transfer> transfer_;
};

}  // namespace

int exporter_main(const std::vector<std::string>& /*args*/) {
    const auto plan = unpack(read_all(Fd(exporter_slot::plan).get(), 64 << 20).value_or(""));
    if (!plan || !plan->telemetry)
        refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    Exporter exporter(*plan);  // NOLINT(misc-const-correctness): its callbacks change it.

    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    const auto proof = drop_privileges(uids::gatewayd, Keep::nothing) ? confine(filter) : std::nullopt;
    if (!proof) refuse("cannot confine the exporter: {}", last_error());
    report_confined(*proof);
    run_loop(*proof);
}

}  // namespace cordon::gatewayd
