// What the inspector needs of a sandbox, whichever runtime made it.
#pragma once

#include <optional>
#include <vector>

#include "inspector/process.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {

inline constexpr uid_t inner_uid = 1000;  // What a bubblewrap sandbox calls its user.

// Destroying one ends it and removes it, as far as the inspector's privileges then reach.
class Sandbox {
public:
    virtual ~Sandbox() = default;

    // Once the configuration is known to be good. A runtime that carries the program's three streams in one
    // of its own returns that. Even if this throws, `remove` is due.
    [[nodiscard]] virtual Fd create() { return {}; }
    // Waits until it is built. Then, and whenever asked again, verifies it or throws a Failure.
    virtual void inspect(const Waiter& waiter) = 0;
    // What the kernel shows of it, once it has been inspected.
    [[nodiscard]] virtual Observed seen() const = 0;
    // Gives up whatever could reach payload. Only the calls below may follow.
    virtual void seal() = 0;

    // Of a process in its network namespace.
    [[nodiscard]] virtual pid_t pid() const = 0;
    // Of a PID namespace's init: a kill ends all that is inside, and it reads as dead only when they are.
    [[nodiscard]] virtual int pidfd() const = 0;
    // The one descriptor that the calls below read, or -1.
    [[nodiscard]] virtual int evidence() const = 0;

    // After its death. Nothing if the runtime does not say within `patience`.
    [[nodiscard]] virtual std::optional<int> exit_status(Millis patience) = 0;
    [[nodiscard]] virtual bool ran_out_of_memory() const = 0;
    // After its death. True once nothing of it is left.
    [[nodiscard]] virtual bool remove() = 0;
};

// A listening socket on the loopback of the network namespace that `pid` is in.
[[nodiscard]] Fd listen_inside(pid_t pid);

}  // namespace cordon::inspector
