// The fetcher: makes one of OAuth's requests through a courier, and reduces the answer to lines of ASCII, so
// that no process with the operator's powers parses a server's JSON.
// Holds:          that request and its answer, which may be tokens.
// If compromised: is that server misbehaving, and no more.
#include "gatewayd/fetcher/main.hpp"

#include <sys/prctl.h>

#include <cstdlib>

#include "common/json/json.hpp"
#include "common/protocol/fetcher.hpp"
#include "common/sys/landlock.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/fetcher/summary.hpp"
#include "gatewayd/http/transfer.hpp"

namespace cordon::fetcher {
namespace {

using gatewayd::Transfer;

constexpr std::size_t max_request = 1 << 20;
constexpr std::size_t max_answer = 256 << 10;

constexpr std::array fetcher_rules{
    allow(SCMP_SYS(read)),        allow(SCMP_SYS(write)),
    allow(SCMP_SYS(writev)),      allow(SCMP_SYS(ioctl)).arg(1, 0x5421 /* FIONBIO */),
    allow(SCMP_SYS(epoll_ctl)),   allow(SCMP_SYS(epoll_wait)),
    allow(SCMP_SYS(epoll_pwait)), answer(SCMP_SYS(fcntl), EBADF).arg(1, F_SETPIPE_SZ),
};

Confined confine_fetcher() {
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(fetcher_rules);
    const bool ready = open_loop() && drop_privileges(uids::fetcher, Keep::nothing) &&
                       Landlock(Landlock::everything).enforce();
    const auto proof = ready ? confine(filter) : std::nullopt;
    if (!proof) refuse("the fetcher cannot confine itself: {}", last_error());
    return *proof;
}

Transfer::Request read_request() {
    const auto given = json::parse(read_all(STDIN_FILENO, max_request).value_or(""));
    if (!given) refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");
    Transfer::Request request{.method = std::string((*given)["method"].string()),
                              .url = std::string((*given)["url"].string()),
                              .body = std::string((*given)["body"].string()),
                              .tell_head = true};
    for (const json::Value& line : (*given)["headers"].array()) request.headers.emplace_back(line.string());
    return request;
}

// Of a stream, or of an answer that is too large to be one of OAuth's, only the head counts.
void finish_if_over(const Transfer& transfer) {
    if (!transfer.done() && !transfer.is_event_stream() && transfer.body.size() <= max_answer) return;
    std::string lines;
    if (transfer.done() && !transfer.whole()) {
        lines = line_of(trouble, transfer.trouble());
    } else {
        lines = line_of(status, std::to_string(transfer.status())) +
                line_of(location, transfer.header("location")) +
                summarize_challenge(transfer.joined_header("www-authenticate"));
        if (transfer.whole() && transfer.body.size() <= max_answer)
            lines += summarize_json(transfer.body.view());
    }
    std::_Exit(write_all(STDOUT_FILENO, lines) ? 0 : 1);
}

}  // namespace

int fetcher_main(const std::vector<std::string>& /*args*/) {
    ::prctl(PR_SET_NAME, "cordon-fetcher");
    Transfer::Request request = read_request();
    Plan plan;
    const Endpoint& endpoint = plan.http.emplace_back().endpoint;
    const Confined proof = confine_fetcher();

    gatewayd::Http http(plan);
    std::optional<Transfer> transfer;
    transfer.emplace(http, http.route(endpoint), std::move(request),
                     [&transfer] { finish_if_over(*transfer); });
    run_loop(proof);
}

}  // namespace cordon::fetcher
