// The guard: decides every release of data, and records it. call.cpp has the order of the checks.
//
// Holds:          the run's labels, the tools' definitions, the policy, the local servers' pipes, the file or
//                 stream that takes the result, and this run's audit. From admission on, the input too.
// Cannot:         open a file, connect, see an endpoint's key, or stop the cleanup.
// If compromised: can send this run's data to any configured sink, and falsify the audit.
#include "gatewayd/guard/main.hpp"

#include <sys/stat.h>

#include <csignal>

#include "common/text/failure.hpp"
#include "gatewayd/guard/phases.hpp"
#include "gatewayd/guard/privileges.hpp"
#include "gatewayd/guard/rehearsal.hpp"

namespace cordon::gatewayd {
namespace {

// Kept outside guard_main, since a failure is reported after that function has been left.
const Parts* chosen_parts = &run_parts;

}  // namespace

int guard_main(const std::vector<std::string>& /*args*/) {
    auto plan = unpack(read_all(gatewayd_slot::plan, 64 << 20).value_or(""));
    if (!plan) refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");
    if (plan->rehearsal) {
        chosen_parts = &rehearsal_parts;
        remove_outputs(*plan);
    }
    if (sodium_init() < 0) refuse("libsodium did not start");
    const uid_t operator_uid = ::geteuid();
    ::umask(077);
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is a full disk, not a death.
    must(::fchdir(gatewayd_slot::run_folder), "enter the run's folder");

    // Open, confine, then meet untrusted bytes. These two read only the operator's own files.
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    const Policy policy(*plan);
    Http http(*plan);
    if (!drop_privileges(uids::gatewayd, Keep::nothing)) refuse("cannot drop privileges: {}", last_error());
    audit::Log log(plan->fsync, gatewayd_slot::tally);
    Run run(*plan, *chosen_parts, policy, log, http, operator_uid);
    const Confined proof = confine_gatewayd();

    run.start(proof);
    run_loop(proof);
}

int report_guard_failure(Ending why, std::string_view message) {
    chosen_parts->report_failure(message);
    send_byte(gatewayd_slot::notices, why);
    return info(why).exit_code;
}

}  // namespace cordon::gatewayd
