#include "inspector/admit/launch.hpp"

#include "common/protocol/wire.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/features.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/admit/identity.hpp"
#include "inspector/admit/runtimes.hpp"
#include "inspector/admit/servers.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/host/memory.hpp"

namespace cordon::inspector {
namespace {

// What the guard, the bridge and the helpers that hold payload may use together. Back-pressure keeps them
// below it; the cgroup is for when that fails.
std::uint64_t payload_memory(const Plan& plan) {
    const Limits& limits = plan.limits;
    std::uint64_t total = (256U << 20) + 96 * limits.frame + 6 * limits.input;
    // A stream that the agent leaves unread fills a window in each process, and the sockets between them.
    if (!plan.http.empty() || !plan.models.empty()) total += wire::max_connections * 16 * wire::stream_window;
    // A text result, and the work of a run, are held whole and copied on their way out.
    if (plan.protocol == Protocol::text && !plan.stream_result) total += 6 * limits.output;
    if (plan.workspace || plan.home) total += 1U << 30;
    return total;
}

void choose_agent_uid(Run& run) {
    Identity identity = claim_agent_identity();
    run.config.agent_uid = identity.uid;
    run.agent_uid_claim = std::move(identity.claim);
    run.report.set("agent_uid", ::geteuid() == 0 ? identity.uid : ::geteuid());
}

void make_payload_group(Run& run, Slots& guard) {
    run.site.cgroups = find_cgroup_parents(false);
    json::Array parents;
    for (const CgroupParent& parent : run.site.cgroups) parents.emplace_back(parent.path.string());
    run.report.set("cgroup_parents", std::move(parents));
    // `cordon reap` finds a run by its socket, and the run's cgroups by its report. So both must exist
    // before the first cgroup does.
    guard.give(gatewayd_slot::control, run.folder.make_control_socket());
    run.record();
    run.payload_group.emplace(
        run.site.cgroups, cgroup_prefix(run.folder.id) + "payload",
        Limits{.memory = payload_memory(run.config.plan), .processes = 2 + max_helpers});
}

void await_helpers(Run& run) {
    for (Helper& helper : run.helpers) helper.await_report(run.waiter);
}

void check_host(Run& run) {
    run.core_pattern = check_core_handler(run.config.pin_core_limit);
    if (!runtime_of(run.config).builds_on_host && run.config.stdio_servers.empty()) {
        run.report.set("memory_enforced", true);
        return;
    }
    run.site.bubblewrap = find_bubblewrap();
    const auto shared_limit = container_memory_limit();
    const bool enforced = !run.site.cgroups.empty() || shared_limit.has_value();
    if (!enforced && run.config.cgroup_required) refuse_without_cgroups();
    run.report.set("memory_enforced", enforced);
    if (shared_limit) run.report.set("container_memory_limit", *shared_limit);
}

// Waits for the byte `word`. Any other names an ending. The Failure has no message, since a guard that
// refuses has already told the operator why.
void await_notice(const Run& run, const Fd& pipe, std::uint8_t word, Ending if_dead) {
    run.waiter.await(pipe.get());
    const int heard = receive_byte(pipe.get());
    if (heard != word) throw Failure{is_ending(heard) ? static_cast<Ending>(heard) : if_dead, ""};
}

}  // namespace

void Launch::build() {
    run_.record();
    limit_core_dumps(run_.config.pin_core_limit);
    check_allowances(run_.config);
    check_uids();
    check_landlock();
    choose_agent_uid(run_);
    make_payload_group(run_, plumbing_.guard);
    add_features(run_, plumbing_, parts_);
    // The guard starts early, so that it loads while the sandboxes are built, and so that a refusal has its
    // row in the audit.
    guard_ = start_guard(run_, std::move(plumbing_.guard), std::move(plumbing_.result), parts_);
    check_host(run_);
    build_sandboxes();
    // No server and no agent starts until the guard and the helpers have accepted the configuration.
    await_notice(run_, run_.guard.notices, signal_byte::configured, Ending::gateway_lost);
    await_helpers(run_);
    parts_.on_step("policy and keys", "loaded");
    start_servers(run_, plumbing_);
    // Held until now, so that the guard does not report as mute a server that was never started.
    guard_.servers.clear();
    start_agent();
    start_bridge_and_watcher();
    await_notice(run_, run_.guard.notices, signal_byte::ready, Ending::gateway_lost);
    await_notice(run_, run_.watcher.notices, signal_byte::armed, Ending::watcher_lost);
    await_helpers(run_);
    check_confined(run_);
    parts_.on_step("supervisors", "watcher armed; bridge, watcher and gatewayd confined");

    // The steps above can take long, so these two are checked again just before admission.
    run_.core_pattern = check_core_handler(run_.config.pin_core_limit);
    run_.agent->inspect(run_.waiter);
    parts_.on_step("sandbox", "built, and the kernel shows it as configured");
    run_.report.set("built", true);
    run_.record();
    run_.agent->seal();
    plumbing_ = {};
}

void Launch::build_sandboxes() {
    Pipe gate = make_gate_channel();
    run_.admission.gate = copy_of(gate.write.get());
    run_.agent = runtime_of(run_.config).make(run_, plumbing_, std::move(gate));
    build_servers(run_, guard_.servers, parts_);
}

void Launch::start_agent() {
    if (Fd stream = run_.agent->create()) {
        run_.agent_attached = true;
        plumbing_.bridge_streams = {copy_of(stream.get()), std::move(stream), open_null()};
    }
    run_.agent->inspect(run_.waiter);
    for (auto& step : plumbing_.with_agent) step();
}

void Launch::start_bridge_and_watcher() {
    bridge_ = start_bridge(run_, std::move(plumbing_.bridge), std::move(plumbing_.bridge_streams),
                           std::move(guard_.bridge));
    start_watcher(run_, guard_.watcher, bridge_);
    // Only the watcher holds these now, so they close when it dies.
    guard_ = {};
    bridge_ = {};
}

}  // namespace cordon::inspector
