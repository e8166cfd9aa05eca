#include "inspector/admit/helper.hpp"

#include <algorithm>

#include <climits>
#include <csignal>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

const Command& reporting_to(Command& command, const Fd& report) {
    command.slots.lend(helper_slot::report, report.get());
    return command;
}

}  // namespace

Helper::Helper(Role& role, Pipe report)
    : name(role.name),
      lingers(role.lingers),
      has_loop(role.has_loop),
      confined(role.confined),
      capabilities(role.capabilities),
      process(reporting_to(role.command, report.write)),
      report_(std::move(report.read)) {
    // A parent-death signal would not survive the helper's change of user. This does.
    if (!MUTATED(kernel_tie)) tie_ = make_tie(process.pid(), SIGKILL);
}

void Helper::await_report(const Waiter& waiter) {
    if (!report_) return;
    waiter.await(report_.get());
    std::array<char, PIPE_BUF> report{};
    const ssize_t size = ::read(report_.get(), report.data(), report.size());
    report_.reset();
    const auto word = static_cast<std::uint8_t>(report[0]);
    if (size == 1 && word == signal_byte::ready) return;
    if (size < 1 || !is_ending(word) || info(static_cast<Ending>(word)).exit_code == 0)
        throw Failure{Ending::helper_lost, name + " died as it started"};
    throw Failure{static_cast<Ending>(word), std::string(report.data() + 1, size - 1)};
}

std::vector<std::string> child_environment(const std::vector<std::string>& names) {
    // A large message is mapped anew each time, which takes a sixth as long in huge pages.
    std::vector<std::string> env{"GLIBC_TUNABLES=glibc.malloc.hugetlb=1"};
    const auto pass_on = [&env](const std::string& name) {
        if (const char* value = std::getenv(name.c_str())) env.push_back(name + '=' + value);
    };
    std::ranges::for_each(names, pass_on);
#ifdef CORDON_MUTANT
    pass_on("CORDON_MUTATE");
#endif
    return env;
}

}  // namespace cordon::inspector
