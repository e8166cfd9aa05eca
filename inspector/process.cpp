#include "inspector/process.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/allowances.hpp"

namespace cordon::inspector {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

[[noreturn]] void exec_in_child(const Command& command) noexcept {
    try {
        if (command.slots.has(2)) must(::dup2(command.slots.source_of(2), 2), "redirect stderr");
        must(::setsid(), "leave the terminal's session");
        if (command.prepare) command.prepare();
        command.slots.install();
        for (int number = 1; number < NSIG; ++number) std::ignore = std::signal(number, SIG_DFL);
        const sigset_t none{};
        ::sigprocmask(SIG_SETMASK, &none, nullptr);
        ::execve(command.argv[0].c_str(), c_strings(command.argv).data(), c_strings(command.env).data());
        refuse("cannot run {}: {}", command.argv[0], last_error());
    } catch (const Failure& failure) {
        write_all(2, failure.message + '\n');
    }
    ::_exit(255);
}

sigset_t set_of(int signal) {
    sigset_t set{};
    sigaddset(&set, signal);
    return set;
}

}  // namespace

Pipe make_pipe(int flags) {
    std::array<int, 2> ends{};
    must(::pipe2(ends.data(), O_CLOEXEC | flags), "make a pipe");
    return {Fd(ends[0]), Fd(ends[1])};
}

Pipe make_socket_pair(int type) {
    std::array<int, 2> ends{};
    must(::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    return {Fd(ends[0]), Fd(ends[1])};
}

Pipe make_payload_link() {
    Pipe link = make_socket_pair();
    // The host may grant less, and then the link is only slower.
    const int room = 512 << 10;
    for (const int end : {link.read.get(), link.write.get()})
        ::setsockopt(end, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    return link;
}

Pipe make_tie(pid_t target, int signal) {
    Pipe tie = make_socket_pair();
    for (const int end : {tie.read.get(), tie.write.get()}) {
        if (::fcntl(end, F_SETOWN, target) != 0) return {};
        must(::fcntl(end, F_SETSIG, signal), "tie one process to another");
        must(::fcntl(end, F_SETFL, O_ASYNC), "tie one process to another");
    }
    return tie;
}

Fd make_record_file(std::size_t size) {
    Fd file = make_memory_file(std::string(size, '\0'));
    must(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), "seal a memory file");
    return file;
}

Fd make_memory_file(std::string_view content) {
    Fd file(must(::memfd_create("cordon", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make a memory file"));
    must(write_all(file.get(), content) ? ::lseek(file.get(), 0, SEEK_SET) : -1, "fill a memory file");
    return file;
}

Fd open_null() {
    return Fd(must(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
}

Fd copy_of(int fd) {
    return Fd(must(::fcntl(fd, F_DUPFD_CLOEXEC, 3), "copy a descriptor"));
}

Fd open_pidfd(pid_t pid) {
    return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

std::string content_of(const Fd& memory_file) {
    std::string text(std::clamp<off_t>(::lseek(memory_file.get(), 0, SEEK_END), 0, 1 << 20), '\0');
    text.resize(std::max<ssize_t>(::pread(memory_file.get(), text.data(), text.size(), 0), 0));
    return text;
}

Slots::Slots(const std::vector<int>& in_order) {
    for (const int fd : in_order) push_back(fd);
}

void Slots::give(int slot, Fd fd) {
    lend(slot, fd.get());
    owned_.push_back(std::move(fd));
}

void Slots::install() const {
    std::map<int, int> copies = sources_;
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (!has(stream)) copies[stream] = open_null().release();
    }
    // Copies above the slots first, so that no slot is overwritten before it has been read.
    const int above = copies.rbegin()->first + 1;
    for (auto& [slot, fd] : copies) fd = must(::fcntl(fd, F_DUPFD_CLOEXEC, above), "copy a descriptor");
    must(::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
    for (const auto& [slot, fd] : copies) must(::dup2(fd, slot), "place a descriptor");
}

Process::Process(const Command& command) {
    int pidfd = -1;
    clone_args args{.flags = CLONE_PIDFD | command.namespaces | (command.cgroup >= 0 ? CLONE_INTO_CGROUP : 0),
                    .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                    .exit_signal = SIGCHLD,
                    .cgroup = static_cast<std::uint64_t>(std::max(command.cgroup, 0))};
    const long child = ::syscall(SYS_clone3, &args, sizeof args);
    pid_ = command.namespaces != 0 ? static_cast<pid_t>(must(child, "create namespaces")) : must_start(child);
    if (pid_ == 0) exec_in_child(command);
    pidfd_.reset(pidfd);
}

Process::~Process() {
    const int handle = pidfd_.get();
    if (!status() && kill_and_confirm(std::span(&handle, 1))) std::ignore = status();
}

std::optional<int> Process::status() {
    siginfo_t exit{};
    if (!status_ && ::waitid(P_PIDFD, pidfd_.get(), &exit, WEXITED | WNOHANG) == 0 && exit.si_pid != 0) {
        status_ = exit.si_status + (exit.si_code == CLD_EXITED ? 0 : 128);
    }
    return status_;
}

int Process::wait() {
    while (!wait_readable(pidfd(), Millis(1000))) {
    }
    return status().value();
}

std::string sibling(std::string_view name) {
    std::string path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
    if (::access(path.c_str(), X_OK) != 0)
        refuse("cannot run {}: {}; install Cordon again", path, last_error());
    return path;
}

Waiter::Waiter(Millis duration) : deadline_(since_boot() + duration) {
    sigset_t stops{};
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGQUIT);
    // Under nohup a hang-up stays ignored.
    struct sigaction hangup{};
    if (::sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&stops, SIGHUP);
    ::sigprocmask(SIG_BLOCK, &stops, nullptr);
    signals_.reset(must(::signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

void Waiter::defer_pauses() {
    const sigset_t pause = set_of(SIGTSTP);
    ::sigprocmask(SIG_BLOCK, &pause, nullptr);
    pauses_.reset(must(::signalfd(-1, &pause, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

void Waiter::take_pause() {
    const sigset_t pause = set_of(SIGTSTP);
    ::sigprocmask(SIG_UNBLOCK, &pause, nullptr);
    ::sigprocmask(SIG_BLOCK, &pause, nullptr);
}

void Waiter::await(int fd) const {
    while (!await_for(fd, Millis(1000))) {
    }
}

bool Waiter::await_for(int fd, Millis at_most) const {
    std::array<pollfd, 2> watched{{{signals_.get(), POLLIN}, {fd, POLLIN}}};
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::clamp(time_left(), Millis(0), at_most).count()));
    if (watched[0].revents != 0) throw Failure{Ending::stopped, ""};
    if (watched[1].revents == 0 && time_left() <= Millis(0))
        refuse("start-up took longer than limits.duration; raise it");
    return watched[1].revents != 0;
}

}  // namespace cordon::inspector
