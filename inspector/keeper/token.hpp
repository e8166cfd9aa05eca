// One server's access token during a run. The stored login is read for each question, since another run, a
// new login or a logout may have changed it.
#pragma once

#include <poll.h>

#include <expected>
#include <functional>
#include <optional>
#include <vector>

#include "common/protocol/keeper.hpp"
#include "inspector/oauth/store.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

class KeptToken {
public:
    using Answer = std::expected<std::string, keeper::Supply>;

    // Throws a Failure if there is no login. `with_values` gives the endpoint with its headers written out.
    KeptToken(const fs::path& state, const Endpoint& endpoint, std::function<Endpoint()> with_values);

    // Nothing while a refresh is under way, or waits for its turn. Ask again then, with the same `refused`.
    [[nodiscard]] std::optional<Answer> answer(bool refused);
    void watch(std::vector<pollfd>& watched) const;

private:
    void start_refresh(const oauth::Login& login);
    Answer give(const std::optional<oauth::Login>& login);
    void warn_once(const std::string& message);

    fs::path state_;
    const Endpoint& endpoint_;
    std::function<Endpoint()> with_values_;
    oauth::Store store_;
    std::string given_, warned_;
    std::optional<Process> refresher_;
    Fd complaint_;
    Millis next_refresh_{}, next_early_refresh_{};
};

// `cordon-inspector keeper refresh STATE`. Its stdin is the access token to replace.
int refresh_main(const fs::path& state, const Endpoint& endpoint);

}  // namespace cordon::inspector
