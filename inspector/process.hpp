// Child processes and the descriptors that join them, each owned by type.
#pragma once

#include <sys/socket.h>

#include <functional>
#include <map>
#include <vector>

#include "common/protocol/control.hpp"
#include "common/sys/fd.hpp"

namespace cordon::inspector {

struct Pipe {
    Fd read, write;
};
[[nodiscard]] Pipe make_pipe(int flags = 0);
[[nodiscard]] Pipe make_socket_pair(int type = SOCK_STREAM);  // Either end does both.
// A socket pair that holds several messages of a download, so that its sides need not wake for each.
[[nodiscard]] Pipe make_payload_link();
// When whoever holds both ends dies, one closes first, and the kernel signals `target` through the other.
// The right to do so is recorded now. Empty if `target` is gone.
[[nodiscard]] Pipe make_tie(pid_t target, int signal);
[[nodiscard]] Fd make_memory_file(std::string_view content = {});
// Zeros, sealed at this size, so that a process which holds payload can pass a record in it and nothing else.
[[nodiscard]] Fd make_record_file(std::size_t size);
[[nodiscard]] Fd open_null();
[[nodiscard]] Fd copy_of(int fd);
[[nodiscard]] Fd open_pidfd(pid_t pid);
// All that has been written to a memory file, up to 1 MiB.
[[nodiscard]] std::string content_of(const Fd& memory_file);

// A child's descriptors, each set by the name of its slot. It has no others, except that a standard stream
// that was not set is /dev/null.
class Slots {
public:
    Slots() = default;
    // From slot 0 on.
    Slots(const std::vector<int>& in_order);  // NOLINT(google-explicit-constructor)
    Slots(std::initializer_list<int> in_order) : Slots(std::vector(in_order)) {}

    void lend(int slot, int fd) { sources_[slot] = fd; }  // It must stay open until the child has started.
    void give(int slot, Fd fd);                           // It closes with this object.
    void push_back(int fd) { lend(end(), fd); }

    [[nodiscard]] bool has(int slot) const { return sources_.contains(slot); }
    // In the child: puts each in its slot, and closes the rest.
    void install() const;
    [[nodiscard]] int source_of(int slot) const { return sources_.at(slot); }

private:
    [[nodiscard]] int end() const { return sources_.empty() ? 0 : sources_.rbegin()->first + 1; }

    std::map<int, int> sources_;
    std::vector<Fd> owned_;
};

struct Command {
    std::vector<std::string> argv;  // argv[0] is the path.
    std::vector<std::string> env;
    Slots slots;
    std::uint64_t namespaces = 0;
    int cgroup = -1;                // A cgroup v2 folder to be born in.
    std::function<void()> prepare;  // Runs in the child. A Failure goes to the child's stderr.
};

// Killed and reaped when it is destroyed.
class Process {
public:
    // The child gets a session of its own, and so no terminal and none of its signals.
    explicit Process(const Command& command);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    [[nodiscard]] pid_t pid() const { return pid_; }
    [[nodiscard]] int pidfd() const { return pidfd_.get(); }
    // The exit code, or 128 and the signal. Nothing while it runs.
    [[nodiscard]] std::optional<int> status();
    // The same, after waiting for as long as it takes.
    int wait();

private:
    pid_t pid_ = 0;
    Fd pidfd_;
    std::optional<int> status_;
};

// The path of one of the other three executables, which stand beside this one.
[[nodiscard]] std::string sibling(std::string_view name);

// Waits during start-up, which a stop signal or the run's deadline cuts short with a Failure.
class Waiter {
public:
    explicit Waiter(Millis duration);

    void await(int fd) const;  // Until it is readable.
    [[nodiscard]] bool await_for(int fd, Millis at_most) const;

    [[nodiscard]] int signals() const { return signals_.get(); }

    // From here on Ctrl-Z only makes `pauses` readable, until `take_pause` lets it stop this process.
    void defer_pauses();
    [[nodiscard]] int pauses() const { return pauses_.get(); }
    static void take_pause();

    [[nodiscard]] Millis deadline() const { return deadline_; }  // On the clock of `since_boot`.
    [[nodiscard]] Millis time_left() const { return deadline_ - since_boot(); }

private:
    Millis deadline_;
    Fd signals_, pauses_;
};

}  // namespace cordon::inspector
