// All that the inspector may do once data can be admitted.
#include <csignal>

#include "common/sys/landlock.hpp"
#include "common/sys/terminal.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/supervise/supervise.hpp"

namespace cordon::inspector {
namespace {

constexpr std::array inspector_rules{
    allow(SCMP_SYS(pidfd_send_signal)).arg(1, SIGKILL),  // It can open no pidfd beyond those it has.
    allow(SCMP_SYS(waitid)),
    allow(SCMP_SYS(rt_sigprocmask)),  // To let Ctrl-Z take effect.
    allow(SCMP_SYS(poll)),
    allow(SCMP_SYS(ppoll)),
    allow(SCMP_SYS(unlinkat)),  // Landlock holds this to control.sock's folder and the cgroups'.
    allow(SCMP_SYS(write)).on(STDERR_FILENO),
};

}  // namespace

Confined confine_inspector(const Run& run) {
    forget_environment();
    const Fd null = open_null();
    const bool restores_terminal = run.config.plan.protocol == Protocol::terminal;
    must(::dup2(null.get(), STDIN_FILENO), "let go of stdin");
    if (!restores_terminal) must(::dup2(null.get(), STDOUT_FILENO), "let go of stdout");

    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(inspector_rules);
    if (restores_terminal) {
        filter.add(allow(SCMP_SYS(write)).on(STDOUT_FILENO));
        filter.add(terminal_settings_rules(STDOUT_FILENO));
    }
    if (run.job) run.job->add_rules(filter);
    for (const int fd : {run.guard.notices.get(), run.watcher.notices.get(), run.agent->evidence()})
        filter.add(allow(SCMP_SYS(read)).on(fd));
    for (const int fd : {run.core_pattern.get(), run.tally.get(), run.agent->evidence()})
        filter.add(allow(SCMP_SYS(pread64)).on(fd));
    run.key_troubles.add_rules(filter);
    if (run.payload_group) filter.add(allow(SCMP_SYS(pread64)).on(run.payload_group->events()));
    filter.add(allow(SCMP_SYS(sendmsg)).on(run.guard.orders.get()));
    filter.add(allow(SCMP_SYS(write)).on(run.watcher.orders.get()));
    if (run.report_copy) filter.add(allow(SCMP_SYS(write)).on(run.report_copy->file.get()));
    for (const OutputFile* file : {run.output.get(), run.report_copy.get()}) {
        if (file == nullptr) continue;
        filter.add(allow(SCMP_SYS(read)).on(file->link()));
        filter.add(allow(SCMP_SYS(write)).on(file->link()));
    }
    for (const RunningServer& server : run.running_servers) {
        filter.add(allow(SCMP_SYS(write)).on(server.terminate.write.get()));
        for (const int signal : {SIGSTOP, SIGCONT})
            filter.add(allow(SCMP_SYS(pidfd_send_signal)).on(server.sandbox->pidfd()).arg(1, signal));
    }
    for (const int fd : {run.folder.report.get(), run.receipt.file()})
        filter.add(allow(SCMP_SYS(pwrite64)).on(fd));
    filter.add(allow(SCMP_SYS(ftruncate)).on(run.folder.report.get()));

    const Landlock files(Landlock::everything);
    bool good = files.grant(run.folder.handle.get(), LANDLOCK_ACCESS_FS_REMOVE_FILE);
    for (const CgroupParent& parent : run.site.cgroups)
        good = good && files.grant(parent.folder.get(), LANDLOCK_ACCESS_FS_REMOVE_DIR);
    const auto proof = good && drop_privileges(uids::inspector, Keep::cap_kill) && files.enforce()
                           ? confine(filter)
                           : std::nullopt;
    if (!proof) refuse("cordon-inspector cannot confine itself: {}", last_error());
    return *proof;
}

}  // namespace cordon::inspector
