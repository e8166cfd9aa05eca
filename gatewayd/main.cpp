// cordon-gatewayd: one executable, started by the inspector in one of several roles.
// Each role has a folder, whose entry point says what it holds and what its compromise costs.
// The role that is named "serve" here is the guard.
#include <algorithm>

#include "common/sys/helper.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/courier/main.hpp"
#include "gatewayd/dialer/main.hpp"
#include "gatewayd/exporter/main.hpp"
#include "gatewayd/fetcher/main.hpp"
#include "gatewayd/guard/main.hpp"
#include "gatewayd/ports/main.hpp"
#include "gatewayd/reader/main.hpp"
#include "gatewayd/relay/main.hpp"
#include "gatewayd/replay/main.hpp"
#include "gatewayd/screen/main.hpp"
#include "gatewayd/trial/trial.hpp"

namespace {

using namespace cordon;
using namespace cordon::gatewayd;

using Arguments = std::vector<std::string>;  // From the role's name on.

int tell_operator(Ending why, std::string_view message) {
    write_all(STDERR_FILENO, "cordon: " + printable(message) + '\n');
    return info(why).exit_code;
}

int reader_main(const Arguments& args) {
    return reader::enter(std::span(args).subspan(1));
}

struct Role {
    std::string_view name;
    int (*run)(const Arguments& args);
    int (*fail)(Ending why, std::string_view message);  // Where a Failure goes. A helper's: report_failure.
};

constexpr std::array roles{
    Role{"serve", guard_main, report_guard_failure},
    Role{"courier", courier::courier_main, courier::report_and_wait},
    Role{"fetcher", fetcher::fetcher_main, tell_operator},
    Role{"relay", relay::relay_main, report_failure},
    Role{"ports-inner", ports::inner_main, report_failure},
    Role{"ports-outer", ports::outer_main, report_failure},
    Role{"dialer", dialer::dialer_main, report_failure},

    Role{"trial", trial_main, tell_operator},
    Role{"replay", replay_main, tell_operator},
    Role{"exporter", exporter_main, report_failure},
    Role{"reader", reader_main, tell_operator},
    Role{"screen", screen::screen_main, report_failure},
};

}  // namespace

int main(int argc, char** argv) {
    const auto* role = std::ranges::find(roles, std::string_view(argc > 1 ? argv[1] : ""), &Role::name);
    if (role == roles.end()) {
        return tell_operator(Ending::bad_configuration,
                             "cordon-gatewayd is started by `cordon`; see `cordon --help`");
    }
    try {
        return role->run(Arguments(argv + 1, argv + argc));
    } catch (const Failure& failure) {
        return role->fail(failure.ending, failure.message);
    } catch (...) {
        return 5;  // An exception's text could hold payload.
    }
}
