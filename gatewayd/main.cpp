// cordon-gatewayd: decides every release, and records it.
// Holds:          labels, catalog, policy, keys, tool pipes, the input, stdout, this run's audit.
// If compromised: can leak this run's data. Cannot stop cleanup or alter another run's audit.
// Arguments:      "serve"; or "show" or "verify", then FOLDER FORMAT LIVE HEAD. From the inspector.
#include <sys/stat.h>

#include "common/text/failure.hpp"
#include "gatewayd/guard/phases.hpp"
#include "gatewayd/guard/privileges.hpp"
#include "gatewayd/reader/review.hpp"

namespace {

using namespace cordon;
using namespace cordon::gatewayd;

[[noreturn]] void serve(const std::optional<Plan>& plan) {
    if (!plan) refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");
    if (sodium_init() < 0) refuse("libsodium did not start");
    const uid_t operator_uid = ::geteuid();
    ::umask(077);
    must(::fchdir(gatewayd_slot::run_folder), "enter the run's folder");

    // Open, confine, then meet untrusted bytes. These two read only the operator's own files.
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    const Policy policy(*plan);
    Http http(*plan);
    if (!drop_privileges(uids::gatewayd, Keep::nothing)) refuse("cannot drop privileges: {}", last_error());
    audit::Log log(plan->fsync, gatewayd_slot::tally);
    Run run(*plan, policy, log, http, operator_uid);
    const Confined proof = confine_gatewayd(!plan->endpoints().empty());

    run.start(proof);
    run_loop(proof);
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> args(argv + 1, argv + argc);
    const bool serving = args.size() == 1 && args[0] == "serve";
    const auto plan = serving ? unpack(read_all(gatewayd_slot::plan, 64 << 20).value_or("")) : std::nullopt;
    try {
        if (serving) serve(plan);
        if (args.size() != 5) reject("cordon-gatewayd is started by `cordon`; see `cordon --help`");
        const audit::Review review{args[1], args[2] == "json", args[3] == "live", args[4]};
        const int code = args[0] == "show" ? audit::show(review) : audit::verify(review);
        if (std::fflush(stdout) != 0) throw Failure{Ending::output_failed, "cannot write to stdout"};
        return code;
    } catch (const Failure& failure) {
        const std::string message = printable(failure.message);
        if (plan && plan->rehearsal) {
            write_all(gatewayd_slot::result, json::dump(json::Object{{"error", message}}));
        } else {
            write_all(STDERR_FILENO, "cordon: " + message + '\n');
        }
        if (serving) send_byte(gatewayd_slot::notices, failure.ending);
        return info(failure.ending).exit_code;
    } catch (...) {
        return 5;  // An exception's text could hold payload.
    }
}
