#include "inspector/admit/job.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>

#include "common/protocol/terminal.hpp"
#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis screen_timeout{1000};

// A byte that is written here makes the kernel signal `target`, as kill() names it, by a right that is
// recorded now. It is one open file for both ends of a pipe, so that unlike a tie it signals nobody when it
// closes.
Fd make_trigger(pid_t target, int signal) {
    Fd trigger;
    {
        const Pipe pipe = make_pipe();
        const std::string path = fmt::format("/proc/self/fd/{}", pipe.read.get());
        trigger.reset(must(::open(path.c_str(), O_RDWR | O_CLOEXEC), "prepare for Ctrl-Z"));
    }
    must(::fcntl(trigger.get(), F_SETOWN, target), "prepare for Ctrl-Z");
    must(::fcntl(trigger.get(), F_SETSIG, signal), "prepare for Ctrl-Z");
    must(::fcntl(trigger.get(), F_SETFL, O_ASYNC | O_NONBLOCK), "prepare for Ctrl-Z");
    return trigger;
}

}  // namespace

bool has_terminal(pid_t group) {
    const pid_t foreground = ::tcgetpgrp(STDOUT_FILENO);
    return foreground <= 0 || foreground == group;
}

Job::Job(Slots& screen) : group_(::getpgrp()) {
    Pipe link = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
    screen_ = std::move(link.read);
    screen.give(terminal::inspector_slot, std::move(link.write));
    // In a pid namespace whose group lies outside it, the group has no number here.
    screen.give(terminal::stop_job_slot, make_trigger(group_ != 0 ? -group_ : ::getpid(), SIGTSTP));
}

// SIGTSTP would not do: the kernel ignores it for a group whose parent is in another session.
void Job::set_agent(pid_t pid) {
    stop_agent_ = make_trigger(-pid, SIGSTOP);
    continue_agent_ = make_trigger(-pid, SIGCONT);
}

void Job::add_rules(Filter& filter) const {
    filter.add(allow(SCMP_SYS(read)).on(screen_.get()));
    for (const Fd* fd : {&screen_, &stop_agent_, &continue_agent_})
        filter.add(allow(SCMP_SYS(write)).on(fd->get()));
    filter.add(allow(SCMP_SYS(ioctl)).on(STDOUT_FILENO).arg(1, TIOCGPGRP));
}

void Job::hold() {
    if (std::exchange(held_, true)) return;
    send_byte(stop_agent_.get(), signal_byte::ready);
    std::ignore = receive_byte(screen_.get());  // An earlier answer that came late.
    send_byte(screen_.get(), std::to_underlying(terminal::Job::pause));
    if (wait_readable(screen_.get(), screen_timeout)) std::ignore = receive_byte(screen_.get());
}

void Job::resume_in_foreground() {
    if (!held_ || !has_terminal(group_)) return;
    held_ = false;
    send_byte(screen_.get(), std::to_underlying(terminal::Job::resume));
    send_byte(continue_agent_.get(), signal_byte::ready);
}

}  // namespace cordon::inspector
