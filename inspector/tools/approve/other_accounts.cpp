#include "inspector/tools/approve/other_accounts.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <set>

#include "common/text/failure.hpp"
#include "inspector/baseline/approvers.hpp"
#include "inspector/baseline/baseline.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

bool may_decide_for_others() {
    const std::optional<Baseline> baseline = load_baseline();
    if (!baseline || !baseline->for_guard.approvers) return false;
    const gid_t approvers = *baseline->for_guard.approvers;
    return ::geteuid() == 0 || ::getegid() == approvers || ::group_member(approvers) != 0;
}

}  // namespace

std::vector<std::string> runs_for_approvers() {
    if (!may_decide_for_others()) return {};
    const auto sockets = read_file(AT_FDCWD, "/proc/net/unix", 256 << 20);
    if (!sockets) refuse("cannot read /proc/net/unix to find other accounts' runs: {}", last_error());
    const std::string marker = " @" + std::string(approvers_prefix);
    std::set<std::string> runs;
    for (const std::string_view line : proc::split(*sockets, "\n")) {
        const std::size_t found = line.find(marker);
        if (found == line.npos) continue;
        // Any account can make such a name, and it will be shown to a person.
        const std::string_view id = line.substr(found + marker.size());
        if (!id.empty() && id.find_first_not_of("0123456789abcdef") == id.npos) runs.emplace(id);
    }
    return {runs.begin(), runs.end()};
}

Fd connect_as_approver(const std::string& run) {
    Fd socket(must(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    // One account's paused run must not keep the approver from everyone else's.
    const timeval patience{.tv_sec = 5};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
        must(::setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience), "set a timeout");
    const ApproversAddress name(run);
    if (::connect(socket.get(), name.get(), static_cast<socklen_t>(name.size)) != 0) return {};
    return socket;
}

}  // namespace cordon::inspector
