#include "inspector/keeper/token.hpp"

#include "common/text/failure.hpp"
#include "common/text/secret.hpp"
#include "inspector/console.hpp"
#include "inspector/oauth/grant.hpp"

namespace cordon::inspector {
namespace {

// However often the server refuses a token, its authorization server is asked no more often than this.
constexpr Millis refresh_gap{1000};
// While the old token still works, a refresh that has failed is not tried for each call.
constexpr Millis early_refresh_gap{15'000};

}  // namespace

KeptToken::KeptToken(const fs::path& state, const Endpoint& endpoint, std::function<Endpoint()> with_values)
    : state_(state), endpoint_(endpoint), with_values_(std::move(with_values)), store_(state, endpoint) {
    const auto login = store_.read();
    if (!login || !login->is_alive()) {
        reject("server {} {}; run {}, with the same state folder", endpoint.oauth->server,
               login ? "needs a new login" : "needs a login", oauth::login_command(endpoint));
    }
}

std::optional<KeptToken::Answer> KeptToken::answer(bool refused) {
    try {
        if (refresher_) {
            const std::optional<int> status = refresher_->status();
            if (!status) return std::nullopt;
            refresher_.reset();
            if (status != 0) refuse("{}", content_of(complaint_));
            return give(store_.read());
        }
        const auto login = store_.read();
        if (!login || login->refresh_token.empty()) return give(login);
        const bool useless = login->has_expired() || (refused && login->access_token == given_);
        if (!useless && (!login->is_due() || now() < std::max(next_refresh_, next_early_refresh_)))
            return give(login);
        if (now() >= next_refresh_) start_refresh(*login);
        return std::nullopt;
    } catch (const Failure& failure) {
        warn_once(fmt::format("the login to server {} could not be refreshed: {}", endpoint_.oauth->server,
                              failure.message));
        next_early_refresh_ = now() + early_refresh_gap;
        return give(store_.read_if_sound());
    }
}

KeptToken::Answer KeptToken::give(const std::optional<oauth::Login>& login) {
    if (login && !login->has_expired()) return given_ = login->access_token;
    if (login && login->is_alive()) return std::unexpected(keeper::Supply::refresh_failed);
    warn_once(fmt::format("the login to server {} has ended, so its calls fail; run {}",
                          endpoint_.oauth->server, oauth::login_command(endpoint_)));
    return std::unexpected(keeper::Supply::login_needed);
}

// Nothing ties the refresher to the run. Once the server has rotated a refresh token, the new one must reach
// the disk, or the login is lost.
void KeptToken::start_refresh(const oauth::Login& login) {
    next_refresh_ = now() + refresh_gap;
    Plan plan;
    plan.http.emplace_back().endpoint = with_values_();
    complaint_ = make_memory_file();
    Command command{.argv = {sibling("cordon-inspector"), "keeper", "refresh", state_}};
    command.slots.give(STDIN_FILENO, make_memory_file(login.access_token));
    command.slots.lend(STDOUT_FILENO, complaint_.get());
    command.slots.give(keeper::slot::plan, make_memory_file(pack(plan)));
    refresher_.emplace(command);
}

void KeptToken::watch(std::vector<pollfd>& watched) const {
    if (refresher_) watched.push_back({refresher_->pidfd(), POLLIN});
}

void KeptToken::warn_once(const std::string& message) {
    if (std::exchange(warned_, message) != message) complain("warning: " + message);
}

int refresh_main(const fs::path& state, const Endpoint& endpoint) {
    try {
        const std::string stale = read_all(STDIN_FILENO, max_secret).value_or("");
        const oauth::Store store(state, endpoint);
        const oauth::Store::Lock lock = store.lock();
        auto login = store.read();
        // Another run may have been first. A refresh token that is used twice can end the login.
        if (!login || login->access_token != stale || login->refresh_token.empty()) return 0;
        store.write(lock, *login);  // A disk that is full must show before the old token is spent.
        oauth::refresh(endpoint, *login);
        store.write(lock, *login);
        return 0;
    } catch (const Failure& failure) {
        write_all(STDOUT_FILENO, failure.message);
        return 1;
    }
}

}  // namespace cordon::inspector
