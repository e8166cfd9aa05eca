#include "inspector/admit/screen.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/protocol/terminal.hpp"
#include "common/sys/terminal.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/plumbing.hpp"
#include "inspector/runtime/bubblewrap/gate.hpp"

namespace cordon::inspector {
namespace {

// Made in the sandbox's own devpts, whose inodes nothing else has. It is the first there, which the gate
// opens.
Fd make_agent_terminal(const Run& run) {
    const std::string root = fmt::format("/proc/{}/root", run.agent->pid());
    Fd master(must(::open((root + "/dev/pts/ptmx").c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC),
                   "make the agent's terminal"));
    must(::unlockpt(master.get()), "unlock the agent's terminal");
    if (::geteuid() == 0) {
        must(::lchown((root + gate::terminal_path).c_str(), run.config.agent_uid, run.config.agent_uid),
             "hand over the agent's terminal");
    }
    // It starts as the operator's is now. In a rehearsal there may be none.
    termios settings{};
    winsize size{};
    if (::tcgetattr(STDOUT_FILENO, &settings) == 0 && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
        must(::tcsetattr(master.get(), TCSANOW, &settings), "set up the agent's terminal");
        must(::ioctl(master.get(), TIOCSWINSZ, &size), "size the agent's terminal");
    }
    return master;
}

// For gatewayd's status line: the terminal, opened anew so that it can be non-blocking.
Fd open_status_terminal() {
    const char* kind = std::getenv("TERM");
    const bool wanted =
        ::tcgetpgrp(STDERR_FILENO) == ::getpgrp() && kind != nullptr && kind != std::string_view("dumb");
    Fd terminal(wanted ? ::open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1);
    return terminal ? std::move(terminal) : open_null();
}

// A shell has jobs of its own to stop.
bool is_shell(const std::vector<std::string>& command) {
    const Words shells{"sh", "bash", "dash", "zsh", "ksh", "fish"};
    const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
    return std::ranges::count(shells, fs::path(command.at(0)).filename().string()) != 0 &&
           std::all_of(command.begin() + 1, command.end(), is_option);
}

void start_screen(Run& run, Plumbing& plumbing) {
    Pipe link = make_socket_pair();
    plumbing.guard.give(gatewayd_slot::screen, std::move(link.read));
    Command command{.argv = {sibling("cordon-gatewayd"), "screen"}, .env = child_environment()};
    command.slots.lend(STDIN_FILENO, STDIN_FILENO);
    command.slots.lend(STDOUT_FILENO, STDOUT_FILENO);
    command.slots.give(terminal::guard_slot, std::move(link.write));
    Pipe panel = make_socket_pair();
    plumbing.guard.give(terminal::guards_panel_slot, std::move(panel.read));
    command.slots.give(terminal::panel_slot, std::move(panel.write));
    run.job.emplace(command.slots);
    if (is_shell(run.config.agent.command)) command.argv.emplace_back("shell");
    run.start_helper(
        {.name = "the screen", .command = std::move(command), .lingers = true, .has_loop = false});
}

}  // namespace

void require_terminal(std::string_view what) {
    if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDOUT_FILENO) != 1) {
        reject(
            "{} needs a terminal as stdin and stdout; in a script, use `cordon run` with protocol = \"text\"",
            what);
    }
    // The screen is outside the shell's job control, and would take the keys that are meant for the shell.
    const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
    if (foreground > 0 && foreground != ::getpgrp()) reject("{} cannot run in the background", what);
}

OperatorTerminal::OperatorTerminal() {
    must(::tcgetattr(STDOUT_FILENO, &settings_), "read the terminal's settings");
}

void OperatorTerminal::restore() const {
    if (!has_terminal(group_)) return;  // The screen gave it back at Ctrl-Z.
    restore_terminal(STDOUT_FILENO, settings_);
    // A clean line for the summary, wherever the agent left the cursor.
    write_all(STDOUT_FILENO, "\r\n\x1b[J");
}

void add_screen(Run& run, Plumbing& plumbing) {
    if (run.config.plan.protocol != Protocol::terminal)
        return plumbing.guard.give(STDOUT_FILENO, open_status_terminal());
    start_screen(run, plumbing);
    plumbing.result = open_null();  // The guard has no use for stdout.
}

void add_agent_terminal(Run& run, Plumbing& plumbing) {
    if (run.config.plan.protocol != Protocol::terminal) return;
    // The master takes the place of stdin's pipe. The end of stdout's still says that the sandbox is over.
    plumbing.with_agent.emplace_back([&run, &plumbing] {
        plumbing.bridge_streams[0] = make_agent_terminal(run);
        if (run.job) run.job->set_agent(run.agent->pid());
    });
}

}  // namespace cordon::inspector
