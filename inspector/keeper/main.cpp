// A keeper: gives couriers the secrets that can change. It hears one byte from them, and never sees payload.
//
// There are two kinds. The keeper of files serves all of a run's endpoints whose secrets are files, and is
// confined. An active keeper serves one endpoint with a command or a login. It is not confined, because it
// runs the operator's programs and stores tokens. It leaves the network to a dialer, a courier and a fetcher.
//
// Holds:          those secrets. Under root, the keeper of files keeps CAP_DAC_OVERRIDE.
// If compromised: the keeper of files can read whatever lies below the folders of its files. An active
//                 keeper has the operator's powers.
#include "inspector/keeper/main.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <list>

#include "common/protocol/keeper.hpp"
#include "common/sys/helper.hpp"
#include "common/text/failure.hpp"
#include "inspector/keeper/client.hpp"

namespace cordon::inspector {
namespace {

// A suspended machine does not count a wait down, so none is longer than this.
constexpr Millis longest_wait{1000};

[[noreturn]] void serve(std::list<KeeperClient>& clients) {
    for (std::vector<pollfd> watched;; watched.clear()) {
        Millis wait = longest_wait;
        for (const KeeperClient& client : clients) client.watch(watched, wait);
        ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
        for (KeeperClient& client : clients) client.advance();
    }
}

}  // namespace

int keeper_main(std::span<char*> arguments) {
    const auto plan = arguments.size() == 2
                          ? unpack(read_all(Fd(keeper::slot::plan).get(), 64 << 20).value_or(""))
                          : std::nullopt;
    if (!plan || plan->http.empty()) reject("a keeper is started by `cordon run`; see `cordon --help`");
    const std::string_view kind = arguments[0];
    const fs::path state = arguments[1];
    ::prctl(PR_SET_NAME, "cordon-keeper");
    must(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "protect the keeper's memory");
    if (kind == "refresh") return refresh_main(state, plan->http[0].endpoint);

    std::list<KeeperClient> clients;
    try {
        int slot = keeper::slot::first_channel;
        for (const HttpSink& each : plan->http) clients.emplace_back(state, each.endpoint, Fd(slot++));
        if (kind == "active") {
            send_byte(helper_slot::report, signal_byte::ready);
        } else {
            report_confined(confine_keeper(*plan));
        }
    } catch (const Failure& failure) {
        report_failure(failure.ending, failure.message);
        // It waits to be killed. If it exited, the run would end as `helper_lost`, which hides this failure.
        for (;;) ::poll(nullptr, 0, -1);
    }
    serve(clients);
}

}  // namespace cordon::inspector
