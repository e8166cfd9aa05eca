#include "inspector/admit/identity.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <sstream>

#include "common/protocol/control.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"

namespace cordon::inspector {
namespace {

// systemd's allocation table leaves 63 blocks free from here, each as large as the kernel's range of pids.
constexpr uid_t first_wide_uid = 0x7000'0000, wide_block = 1U << 22, wide_blocks = 63;
constexpr uid_t first_narrow_uid = uids::first_courier + max_couriers;

// Whether one line of this user namespace's map has all the ids from `lowest` to `highest`.
bool is_mapped(const char* map_file, uid_t lowest, uid_t highest) {
    std::istringstream map(kernel_text(map_file));
    for (std::uint64_t first = 0, outside = 0, count = 0; map >> first >> outside >> count;) {
        if (first <= lowest && highest < first + count) return true;
    }
    return false;
}

// No two live inspectors of one PID namespace have the same pid, so this needs no lock.
uid_t uid_from_pid() {
    struct stat space{};
    must(::stat("/proc/self/ns/pid", &space), "read /proc");
    return first_wide_uid + static_cast<uid_t>(space.st_ino % wide_blocks) * wide_block + ::getpid();
}

// An abstract name has one holder, and is free again when that dies. Nothing listens on it.
Fd claim_name(uid_t uid) {
    Fd socket(must(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    sockaddr_un address{.sun_family = AF_UNIX};
    fmt::format("cordon-agent-{}", uid).copy(address.sun_path + 1, sizeof address.sun_path - 1);
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        socket.reset();
    return socket;
}

}  // namespace

Identity claim_agent_identity() {
    if (::geteuid() != 0) return {.uid = uids::agent};
    const uid_t wide = uid_from_pid();
    if (is_mapped("/proc/self/uid_map", wide, wide) && is_mapped("/proc/self/gid_map", wide, wide))
        return {.uid = wide};
    // A container often has only 65,536 uids.
    for (uid_t uid = first_narrow_uid; uid <= uids::last; ++uid) {
        if (Fd claim = claim_name(uid)) return {.uid = uid, .claim = std::move(claim)};
    }
    refuse(
        "uids {} to {} are each in use by a live run; wait for one to end, or give this user namespace more "
        "uids",
        first_narrow_uid, uids::last);
}

void check_uids() {
    if (::geteuid() != 0 || is_mapped("/proc/self/uid_map", uids::inspector, uids::last)) return;
    refuse(
        "started by root, Cordon needs uids {} to {}, which this user namespace lacks; run it as another "
        "user",
        uids::inspector, uids::last);
}

}  // namespace cordon::inspector
