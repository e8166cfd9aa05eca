// Kills and pauses each of the four in a live run, and watches the sandbox's processes by pidfd.

#include <algorithm>
#include <csignal>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/tools/selftest/rig.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

// The lease is 2 s. The rest is for a busy host.
constexpr Millis ending_patience{10'000};

// Processes that this test started, and their descendants. Those that remain are killed.
class Family {
public:
    Family() = default;
    Family(const Family&) = delete;
    Family& operator=(const Family&) = delete;
    ~Family() { std::ignore = kill_and_confirm(named("")); }

    void adopt(pid_t pid, const std::function<bool()>& still_ours) {
        Fd handle = open_pidfd(pid);
        const std::string name = kernel_text(fmt::format("/proc/{}/comm", pid));
        // Asked again with the pidfd open, so that it cannot be a stranger's who got the same number.
        if (!handle || !still_ours()) return;
        members_.emplace_back(name, std::move(handle));
        const auto children = [pid] { return kernel_text(fmt::format("/proc/{0}/task/{0}/children", pid)); };
        const std::string list = children();
        for (const std::string_view child : proc::split(list, " \n"))
            adopt(static_cast<pid_t>(proc::number(child).value_or(0)),
                  [&] { return proc::lists(children(), child); });
    }

    // The kernel keeps 15 characters of a name.
    [[nodiscard]] std::vector<int> named(std::string_view prefix) const {
        std::vector<int> handles;
        for (const auto& [name, handle] : members_) {
            if (name.starts_with(prefix.substr(0, 15))) handles.push_back(handle.get());
        }
        return handles;
    }

    void signal(std::string_view prefix, int number) const {
        for (const int handle : named(prefix)) send_signal(handle, number);
    }

private:
    std::vector<std::pair<std::string, Fd>> members_;
};

bool all_end(const Rig& rig, const std::vector<int>& handles, Millis within) {
    const Millis until = now() + within;
    return std::ranges::all_of(handles, [&](int handle) {
        return rig.waiter.await_for(handle, std::max(until - now(), Millis(0)));
    });
}

// A lingering probe, from the moment that it says that its child is there too.
struct Lingerer {
    Lingerer(const Rig& rig, bool confined) {
        const Fd input = make_memory_file("{}\n"), null = open_null();
        const std::vector<int> streams{input.get(), output.write.get(), null.get()};
        process.emplace(confined ? rig.run({"linger"}, {}, streams) : rig.control({"linger"}, streams));
        output.write.reset();
        rig.waiter.await(output.read.get());
        family.adopt(process->pid(), [] { return true; });
        if (confined && rig.config.docker) {
            const pid_t init = rig.container_init();
            family.adopt(init, [&] { return rig.container_init() == init; });
        }
        if (family.named("probe").size() != 2 || family.named("cordon-").size() != (confined ? 4 : 0)) {
            throw Failure{Ending::agent_failed,
                          "a run did not start, or /proc hides its processes (hidepid)"};
        }
    }

    Pipe output = make_pipe();
    std::optional<Process> process;
    Family family;
};

struct Blow {
    const char* id;
    std::string_view paused, killed;
    const char* story;
};

constexpr std::array<Blow, 9> blows{{
    {"kill_inspector", "", "cordon-inspector", "the inspector was killed"},
    {"kill_watcher", "", "cordon-watcher", "the watcher was killed"},
    {"kill_bridge", "", "cordon-bridge", "the bridge was killed"},
    {"kill_gatewayd", "", "cordon-gatewayd", "gatewayd was killed"},
    // Paused first, so that none of them can act on another's death.
    {"kill_all", "cordon-", "cordon-", "all four were killed at once"},
    // A paused inspector changes nothing, so the watcher must be able to end the run alone.
    {"pause_inspector", "cordon-inspector", "cordon-bridge",
     "the inspector was paused, then the bridge killed"},
    {"pause_watcher", "cordon-watcher", "", "the watcher was paused"},
    {"pause_bridge", "cordon-bridge", "", "the bridge was paused"},
    {"pause_gatewayd", "cordon-gatewayd", "", "gatewayd was paused"},
}};

Finding strike(const Rig& rig, const Blow& blow) {
    const Lingerer run(rig, true);
    const std::vector<int> agent = run.family.named("probe");
    if (std::ranges::any_of(agent, [](int handle) { return wait_readable(handle, Millis(0)); }))
        return {blow.id, "supervision", Finding::fail, false, "the agent had ended before the test began"};
    if (!blow.paused.empty()) run.family.signal(blow.paused, SIGSTOP);
    if (!blow.killed.empty()) run.family.signal(blow.killed, SIGKILL);
    const Millis start = now();
    const bool ended = all_end(rig, agent, ending_patience);
    const Millis took = now() - start;
    // The run may now clean up after itself.
    run.family.signal("cordon-", SIGCONT);
    if (ended) std::ignore = all_end(rig, {run.process->pidfd()}, ending_patience);
    return {blow.id, "supervision", ended ? Finding::pass : Finding::fail, false,
            fmt::format("{}: the agent and its child {} after {} ms", blow.story,
                        ended ? "were gone" : "STILL RAN", took.count())};
}

}  // namespace

void probe_supervision(const Rig& rig, Findings& findings) {
    // Unguarded, the probe's child must be seen to outlive its parent for as long as all the tests take,
    // and be seen to end when it is killed.
    const Lingerer control(rig, false);
    send_signal(control.process->pidfd(), SIGKILL);
    Findings struck;
    for (const Blow& blow : blows) struck.push_back(strike(rig, blow));
    const std::vector<int> loose = control.family.named("probe");
    const bool works = !all_end(rig, loose, Millis(0)) && kill_and_confirm(loose);
    for (Finding& finding : struck) {
        finding.control = works;
        if (!works) finding.status = Finding::fail;
        if (!works) finding.detail += "; but so did an unguarded control";
        findings.push_back(std::move(finding));
    }
}

}  // namespace cordon::inspector
