// Judges a sandbox by what the kernel says of its process, never by what was asked for.
// One verifier serves both runtimes and the servers.
#pragma once

#include <sys/types.h>

#include <map>

#include "common/text/url.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

struct Observed {
    std::string status, limits, mountinfo, net_dev;  // The files of those names in /proc/PID.
    std::vector<std::string> shared_namespaces;      // Those that are the inspector's too.
    std::vector<std::string> unreadable;             // Whatever else could not be read, by name.
    std::map<int, std::string> descriptors;
    std::vector<std::string> host_devices;  // Of the inspector's own mounts.
    // The count of seccomp filters of whoever started it: the inspector, or a container engine.
    std::optional<std::uint64_t> inherited_filters;
    bool under_init = false;  // It is not the first process of its PID namespace.
    // From its cgroup. Nothing means no limit.
    std::optional<std::uint64_t> memory, swap, processes;
    std::optional<bool> host_has_swap;  // Nothing if that is unreadable.
};

struct ExpectedMount {
    std::string path;
    std::string types;  // Separated by commas; empty for any.
    bool writable = false;
    bool and_below = false;
    bool own = false;       // Its file system must be one that the host has not mounted.
    bool required = false;  // It covers something.
};

struct Expected {
    std::vector<ExpectedMount> mounts;
    bool network = false;
    bool at_gate = false;  // Then it holds its three streams and the gate, and nothing else.
    std::uint64_t filters = 1;
    std::uint64_t core_limit = 0, processes = 0;
    std::optional<std::uint64_t> memory;  // Nothing if the operator accepted a host without cgroups.
};

[[nodiscard]] Observed observe(pid_t pid);

// The first check that fails, as "name: what was found". Empty if all hold.
[[nodiscard]] std::string verify(const Observed& seen, const Expected& expected);

// A scoped server's network, while it is at its gate: the kernel's tables of TCP sockets, and their judge.
[[nodiscard]] std::string observe_listeners(pid_t pid);
[[nodiscard]] std::string verify_listeners(std::string_view table, std::vector<Address> wanted);

struct Confinement {
    std::uint64_t capabilities = 0;
    bool has_loop = false;  // `open_loop` adds a filter before the role's own.
};

// The same for the bridge, the watcher or gatewayd, which are confined but have no sandbox.
[[nodiscard]] std::string verify_confined(const Observed& seen, Confinement expected,
                                          std::uint64_t core_limit);
[[nodiscard]] Observed observe_privileges(pid_t pid);

}  // namespace cordon::inspector
