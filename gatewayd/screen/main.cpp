// The screen: draws what the guard releases to the operator's terminal, and sends back what is typed.
// It also draws Cordon's panel, and takes the operator's verdicts there.
//
// Holds:          that terminal, two sockets to the guard, one to the inspector, and a way to pause the run.
// Cannot:         reach any other sink, file or process.
// If compromised: can read from that terminal and write to it, and approve what the operator could.
// Arguments:      "shell" if the agent is a shell.
#include "gatewayd/screen/main.hpp"

#include <csignal>

#include "common/sys/helper.hpp"
#include "common/sys/terminal.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/screen/screen.hpp"

namespace cordon::screen {
namespace {

// No other ioctl: TIOCSTI and TIOCLINUX would type into the operator's shell.
constexpr std::array screen_rules{
    allow(SCMP_SYS(read)).on(STDIN_FILENO),
    allow(SCMP_SYS(read)).on(terminal::guard_slot),
    allow(SCMP_SYS(read)).on(terminal::panel_slot),
    allow(SCMP_SYS(write)).on(terminal::panel_slot),
    allow(SCMP_SYS(read)).on(terminal::inspector_slot),
    allow(SCMP_SYS(write)).on(terminal::inspector_slot),
    allow(SCMP_SYS(write)).on(terminal::stop_job_slot),
    allow(SCMP_SYS(write)).on(STDOUT_FILENO),
    allow(SCMP_SYS(write)).on(terminal::guard_slot),
    allow(SCMP_SYS(write)).on(helper_slot::report),
    allow(SCMP_SYS(ioctl)).on(STDOUT_FILENO).arg(1, TIOCGWINSZ),
    allow(SCMP_SYS(poll)),
    allow(SCMP_SYS(ppoll)),
};

}  // namespace

int screen_main(const std::vector<std::string>& args) {
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(screen_rules);
    filter.add(terminal_settings_rules(STDOUT_FILENO));
    const bool dropped =
        std::signal(SIGPIPE, SIG_IGN) != SIG_ERR && drop_privileges(uids::screen, Keep::nothing);
    const auto proof = dropped ? confine(filter) : std::nullopt;
    if (!proof) refuse("the screen cannot confine itself: {}", last_error());
    report_confined(*proof);
    Screen(args.back() == "shell").run(*proof);
    return 0;
}

}  // namespace cordon::screen
