#include "gatewayd/replay/main.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <functional>

#include "common/protocol/replay.hpp"
#include "common/sys/buffer.hpp"
#include "common/text/answer.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/guard/mistakes.hpp"
#include "gatewayd/guard/privileges.hpp"
#include "gatewayd/replay/comparison.hpp"
#include "gatewayd/replay/usage.hpp"

namespace cordon::gatewayd {
namespace {

void each_stored_row(const Confined& /*proof*/, const std::function<void(const json::Value&)>& visit) {
    Buffer input;
    while (true) {
        const std::span<char> room = input.room(64 << 10);
        const ssize_t got = must(::read(replay_slot::rows, room.data(), room.size()), "read the rows");
        if (got == 0) return;
        input.commit(static_cast<std::size_t>(got));
        for (std::size_t length = 0; (length = input.line_length()) != std::string_view::npos;) {
            const auto row = json::parse(input.view().substr(0, length));
            if (!row) refuse("the audit's reader printed a line that is no row");
            visit(*row);
            input.consume(length + 1);
        }
    }
}

// An amount or an address that is missing denies a call, and without the transcript every one is missing.
void forget_what_reads_arguments(Plan& plan) {
    const auto forget = [](SinkPlan& sink) {
        sink.sums.clear();
        sink.addresses.clear();
    };
    for (Tool& tool : plan.tools) forget(tool.sink);
    for (HttpSink& each : plan.http) forget(each.sink);
}

Confined confine_replay() {
    if (!drop_privileges(uids::reader, Keep::nothing)) refuse("cannot drop privileges: {}", last_error());
    return confine_gatewayd();
}

int compare(Plan plan, bool as_json, bool has_arguments, const std::string& scratch) {
    // A replay writes no transcript, but its calls must fit under that ceiling as a run's do.
    if (plan.transcript) plan.transcript->recipient.clear();
    PartialPolicy policy(plan);
    if (!report_mistakes(review_policy(plan, policy, nullptr)))
        return info(Ending::bad_configuration).exit_code;
    if (!has_arguments) forget_what_reads_arguments(plan);
    ::umask(077);
    must(::chdir(scratch.c_str()), "enter the temporary folder");
    audit::Log log(false, -1);
    Comparison comparison(plan, policy, log, has_arguments);
    each_stored_row(confine_replay(), [&comparison](const json::Value& row) { comparison.take(row); });
    comparison.end_run();
    print_answer(visible(as_json ? json::dump(comparison.as_json()) + '\n' : comparison.as_text()));
    return comparison.differs() ? 1 : 0;
}

int suggest_from_usage(const Plan& plan, bool as_json) {
    Usage usage(plan);
    each_stored_row(confine_replay(), [&usage](const json::Value& row) { usage.take(row); });
    print_answer(visible(as_json ? json::dump(usage.as_json()) + '\n' : usage.as_text()));
    return 0;
}

}  // namespace

int replay_main(const std::vector<std::string>& args) {
    const auto plan =
        args.size() == 5 ? unpack(read_all(replay_slot::plan, 64 << 20).value_or("")) : std::nullopt;
    if (!plan) refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");
    if (sodium_init() < 0 || !open_loop()) refuse("cannot start; raise the limit on open files");
    const bool as_json = args[2] == "json";
    return args[1] == "suggest" ? suggest_from_usage(*plan, as_json)
                                : compare(*plan, as_json, args[3] == "arguments", args[4]);
}

}  // namespace cordon::gatewayd
