// cordon try: hands the plan and the examples to the trial role, which has the guard's own code.
#include <fcntl.h>
#include <unistd.h>

#include "common/text/failure.hpp"
#include "inspector/baseline/obey.hpp"
#include "inspector/config/config.hpp"
#include "inspector/config/parameters.hpp"
#include "inspector/process.hpp"
#include "inspector/tools/commands.hpp"

namespace cordon::inspector {

int try_command(const Options& options) {
    Config config = load_config(options.config, Pins::optional);
    set_parameters(config.plan, options.settings, options.settings_file);
    obey_baseline(config);
    // A trial writes no transcript, but its calls must fit under that ceiling as a run's do.
    if (config.plan.transcript) config.plan.transcript->recipient.clear();
    const Fd plan = make_memory_file(pack(config.plan));
    const int inherited = must(::fcntl(plan.get(), F_DUPFD, 0), "copy a descriptor");
    const std::string gatewayd = sibling("cordon-gatewayd");
    ::execl(gatewayd.c_str(), gatewayd.c_str(), "trial", std::to_string(inherited).c_str(),
            options.input.c_str(), options.json ? "json" : "text", nullptr);
    refuse("cannot run {}: {}", gatewayd, last_error());
}

}  // namespace cordon::inspector
