#include "inspector/keeper/start.hpp"

#include <linux/capability.h>

#include "common/protocol/keeper.hpp"
#include "inspector/admit/run.hpp"
#include "inspector/keeper/command.hpp"

namespace cordon::inspector {
namespace {

Command keeper_command(const Run& run, const char* kind, const Plan& plan, Slots slots) {
    slots.give(keeper::slot::plan, make_memory_file(pack(plan)));
    return {.argv = {sibling("cordon-inspector"), "keeper", kind, run.folder.path.parent_path()},
            .slots = std::move(slots)};
}

}  // namespace

Fd Keepers::take_over(Endpoint& endpoint) {
    bool active = endpoint.oauth.has_value(), needed = active;
    for (SecretHeader& header : endpoint.headers) {
        Secret& secret = header.value;
        std::error_code missing;  // The courier reports that. It also reads a pipe, which works only once.
        secret.kept = !secret.command.empty() || fs::is_regular_file(secret.file, missing);
        active = active || !secret.command.empty();
        needed = needed || secret.kept;
    }
    if (!needed) return {};

    Pipe channel = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
    if (active) {
        start_active(endpoint, std::move(channel.read));
    } else {
        channels_.give(keeper::slot::first_channel + static_cast<int>(files_.http.size()),
                       std::move(channel.read));
        files_.http.emplace_back().endpoint = endpoint;
    }
    for (SecretHeader& header : endpoint.headers) {
        if (header.value.kept) header.value = {.kept = true};
    }
    if (std::exchange(endpoint.oauth, std::nullopt))
        endpoint.headers.push_back({"Authorization", "Bearer ", {.kept = true}});
    return std::move(channel.write);
}

Fd Keepers::hear_courier(const Endpoint& endpoint) {
    return run_.key_troubles.hear_courier(run_.config.plan, endpoint);
}

// It is waited for at once. A person may have to unlock something, which must not count against a server's
// greeting, and two commands must not ask at the same time.
void Keepers::start_active(const Endpoint& endpoint, Fd channel) {
    Plan own;
    own.http.emplace_back().endpoint = endpoint;
    Command command = keeper_command(run_, "active", own, {});
    command.env = whole_environment();
    command.slots.give(keeper::slot::first_channel, std::move(channel));
    // A warning would land in the middle of an agent's screen.
    const bool on_terminal = run_.config.plan.protocol == Protocol::terminal;
    command.slots.give(STDERR_FILENO, on_terminal ? run_.key_troubles.hear_keeper() : copy_of(STDERR_FILENO));
    Helper& keeper = run_.start_helper(Role{.name = "the keeper for " + endpoint.url,
                                            .command = std::move(command),
                                            .holds_payload = false,
                                            .has_loop = false,
                                            .confined = false});
    keeper.await_report(run_.waiter);
}

void Keepers::start() {
    if (files_.http.empty()) return;
    channels_.give(STDERR_FILENO, run_.key_troubles.hear_keeper());
    run_.start_helper(Role{.name = "the keeper",
                           .command = keeper_command(run_, "files", files_, std::move(channels_)),
                           .holds_payload = false,
                           .has_loop = false,
                           .capabilities = 1U << CAP_DAC_OVERRIDE});
}

}  // namespace cordon::inspector
