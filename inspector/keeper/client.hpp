// One courier's channel, and the secrets of its endpoint that can change.
#pragma once

#include <list>

#include "common/text/failure.hpp"
#include "inspector/keeper/command.hpp"
#include "inspector/keeper/token.hpp"

namespace cordon::inspector {

// A header's value from a file or a command. It keeps the last good one through any failure.
class KeptHeader {
public:
    // Gets the first value, or throws a Failure.
    explicit KeptHeader(const SecretHeader& header);

    // A file is read again for this. A command is not run for it.
    [[nodiscard]] const std::string& value();

    // Only the clock starts a command, so nothing that the agent does decides when or how often one runs.
    void follow_schedule();
    void watch(std::vector<pollfd>& watched, Millis& wait) const;

private:
    void take(std::string value);
    void warn_once(const Failure& failure);

    const SecretHeader& header_;
    std::string value_;
    std::optional<SecretCommand> running_;
    Millis started_;  // The command's last run, and its next, on the clock of `since_boot`.
    Millis due_;
    bool failing_ = false;
};

class KeeperClient {
public:
    KeeperClient(const fs::path& state, const Endpoint& endpoint, Fd channel);

    // Does whatever can be done without waiting.
    void advance();
    // Adds what it is waiting for, and shortens `wait` to when it is next due.
    void watch(std::vector<pollfd>& watched, Millis& wait) const;

private:
    void hear_question();
    void answer();
    [[nodiscard]] Endpoint with_values();

    const Endpoint& endpoint_;
    Fd channel_;
    std::list<KeptHeader> headers_;
    std::optional<KeptToken> token_;
    std::optional<keeper::Question> question_;
};

}  // namespace cordon::inspector
