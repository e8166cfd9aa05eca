#include "inspector/tools/runs/collector_link.hpp"

#include <array>

#include "inspector/admit/couriers.hpp"

namespace cordon::inspector {

CollectorLink::CollectorLink(const Endpoint& collector, const Waiter& waiter) : waiter_(waiter) {
    const StartHelper start = [this](Role role) -> Helper& { return helpers_.emplace_back(std::move(role)); };
    const Plan plan{.telemetry = collector};
    Command exporter{.argv = {sibling("cordon-gatewayd"), "exporter"}};
    Dialer dialer;
    add_couriers(plan, exporter.slots, dialer, start);
    dialer.start(start);

    Pipe link = make_socket_pair();
    exporter.slots.give(exporter_slot::plan, make_memory_file(pack(without_keys(plan))));
    exporter.slots.give(exporter_slot::batches, std::move(link.read));
    exporter_ = std::move(link.write);
    start(Role{.name = "the exporter", .command = std::move(exporter)});
    for (Helper& helper : helpers_) helper.await_report(waiter_);
}

std::optional<std::string> CollectorLink::send(const exported::Batch& batch) {
    constexpr Millis patience{30'000};
    if (unreachable_) return unreachable_;
    std::array<char, 512> answer{};
    const bool answered = write_all(exporter_.get(), batch.head.bytes()) &&
                          write_all(exporter_.get(), batch.body) &&
                          waiter_.await_for(exporter_.get(), patience) &&
                          ::read(exporter_.get(), answer.data(), answer.size() - 1) > 0;
    if (!answered) return unreachable_ = "no answer within 30 s";
    const auto kind = static_cast<exported::Answer>(answer.front());
    if (kind == exported::Answer::accepted) return std::nullopt;
    if (kind == exported::Answer::unreachable) unreachable_ = &answer[1];
    return &answer[1];
}

}  // namespace cordon::inspector
