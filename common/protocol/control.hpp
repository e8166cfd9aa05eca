// How the inspector, the watcher, the bridge and the guard meet: fixed timings, fixed-size messages, and
// slots, which are the descriptor numbers at which a process finds what the inspector gave it.
// Here "gatewayd" and "gateway" mean the guard.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>

#include "common/protocol/ending.hpp"

namespace cordon {

using Millis = std::chrono::milliseconds;

// Stands still during a suspend, as every process does. Leases and timeouts count on this clock.
[[nodiscard]] Millis now();
// Counts through a suspend, so a laptop's sleep does not extend a run. Only the deadline uses it.
[[nodiscard]] Millis since_boot();

inline constexpr Millis pulse_interval{250};    // Between two heartbeats.
inline constexpr Millis ack_timeout{1000};      // How long the bridge waits for the watcher's answer.
inline constexpr Millis lease_term{2000};       // How long the watcher waits for the bridge's next pulse.
inline constexpr Millis gateway_timeout{2000};  // How long the bridge waits for any byte from the guard.
// After a fault, how long the guard may outlive the sandbox to write the last audit row.
inline constexpr Millis closing_grace{2000};

inline constexpr int max_servers = 64;
inline constexpr int max_couriers = 128;
inline constexpr int max_helpers = 256;  // A run's other processes, such as couriers.
inline constexpr int loopback_port = 8400;

// The host uids, and gids, of a run that root starts. systemd's allocation table leaves these free.
namespace uids {
inline constexpr uid_t inspector = 60800, watcher = 60801, bridge = 60802, gatewayd = 60803, agent = 60804;
inline constexpr uid_t dialer = 60805, screen = 60806, collector = 60807, reader = 60808, relay = 60809;
inline constexpr uid_t first_server = 60810;  // And max_servers from there.
inline constexpr uid_t keeper = 60878, fetcher = 60879;
inline constexpr uid_t first_courier = 60880;  // And max_couriers from there.
inline constexpr uid_t last = 61183;
}  // namespace uids

// Slots 0 to 2 are /dev/null, except gatewayd's 1, the status line's terminal, and 2, the operator's stderr.
namespace watcher_slot {
enum : int {
    pulses = 3,
    acks,
    to_inspector,
    from_inspector,
    guard_link,
    core_pattern,
    tally,
    wake,  // A socket pair with `wake_peer`. A write, or the watcher's death, resumes a paused inspector.
    wake_peer,
    guard,  // From here on, pidfds.
    agent,
    bridge,
    first_server,  // The helpers follow the servers.
};
}
namespace bridge_slot {
enum : int { pulses = 3, acks, gatewayd, listener, agent_in, agent_out, agent_err, end };
}
// A helper names its other slots in its own folder, from `first_free` on.
namespace helper_slot {
enum : int { report = 3, first_free };
}
namespace gatewayd_slot {
enum : int {
    plan = 3,
    orders,
    notices,
    watcher,
    bridge,
    tally,
    run_folder,
    control,
    result,
    // These are /dev/null in a run that does not need them.
    screen,
    collector,
    changes,  // From here to `transcript`, files in STATE/RUN/released. A journal has two.
    changes_too,
    home,
    home_too,
    progress,
    transcript,
    facts,
    locks,         // The packages that the project's lock files name.
    approvers,     // Listens for the baseline's approvers.
    first_server,  // Two for each stdio server: its stdin, then its stdout.
};
// One for each stdio server, if it is shown.
inline constexpr int first_server_stderr = first_server + 2 * max_servers;
inline constexpr int first_courier = first_server_stderr + max_servers;
}  // namespace gatewayd_slot

// On the pulse, ack and notice pipes a message is one byte: an Ending, or one of these.
namespace signal_byte {
inline constexpr std::uint8_t pulse = 0x80;       // bridge to watcher
inline constexpr std::uint8_t ack = 0x81;         // watcher to bridge
inline constexpr std::uint8_t armed = 0x82;       // watcher to inspector: the first pulse was answered
inline constexpr std::uint8_t configured = 0x83;  // gatewayd to inspector: policy and keys are good
inline constexpr std::uint8_t ready = 0x84;       // gatewayd to inspector: every server has greeted
inline constexpr std::uint8_t admit = 0x85;       // to a gate, once
}  // namespace signal_byte

bool send_byte(int fd, std::uint8_t byte);
inline bool send_byte(int fd, Ending ending) {
    return send_byte(fd, static_cast<std::uint8_t>(ending));
}

inline constexpr int no_byte_yet = -1;
inline constexpr int no_more_bytes = -2;
// From a non-blocking descriptor: a byte, or one of the two values above.
[[nodiscard]] int receive_byte(int fd);

// The run's counts, for the inspector and the watcher. The guard rewrites them in a memory file after each
// audit row, so they are there even after a SIGKILL.
struct Tally {
    std::array<std::uint8_t, 32> head;  // The hash of the audit's last row.
    std::uint64_t rows, allowed, denied;
    std::uint64_t failed;        // Those of the denied calls that reached their sink and failed.
    std::uint64_t closed;        // 1 once the ending has its row.
    std::uint64_t ending;        // The Ending in that row.
    std::uint64_t audit_failed;  // 0, or the errno of the first lost row. ENOENT: the file was deleted.
    std::uint64_t labels;        // The run's labels so far, as a LabelSet.
    std::uint64_t untrusted;     // 1 once the run has met untrusted text.
    std::uint64_t folded;        // 1 once the write-ahead log is in the database, and may be removed.
    std::uint64_t removed;       // What the models' filters took out of requests that were sent.
    std::uint64_t exported;      // The rows that the telemetry service has accepted.
    std::uint64_t approval_ms;   // Spent waiting for an approver, and the most that an open wait can add.

    // What became of the changed files, or of HOME.
    struct Kept {
        // With `checkpoint`, the last one was not taken, and the counts are unknown.
        enum class Fate : std::uint64_t { lost, denied, released, checkpoint } fate;
        std::uint64_t files, ignored, left_out, commits;
        std::uint64_t stored;  // 1 once a checkpoint is in the store, whatever became of later ones.
    };
    Kept changes, home;
};

}  // namespace cordon
