// A command that prints a secret. It is the operator's own, and runs as the operator, with the operator's
// environment. It has no input and no terminal, and what it says on stderr is dropped: that may be the
// secret.
#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "common/protocol/plan.hpp"
#include "inspector/keeper/tied.hpp"

namespace cordon::inspector {

class SecretCommand {
public:
    // Starts it. This and `advance` throw a Failure that says what went wrong.
    explicit SecretCommand(const Secret& secret) : SecretCommand(secret, make_pipe()) {}

    // The secret, once the command has ended. It never waits.
    [[nodiscard]] std::optional<std::string> advance();
    // Adds what `advance` is waiting for. It is due each second too.
    void watch(std::vector<pollfd>& watched) const;

private:
    SecretCommand(const Secret& secret, Pipe output);
    void read_output();

    const Secret& secret_;
    TiedProcess child_;
    Fd output_;
    std::string printed_;
    Millis deadline_;
};

// The secret as it is now, from any source. It waits for a command.
[[nodiscard]] std::string obtain_secret(const Secret& secret);

// The endpoint with each secret header's value written out, for work that is soon over.
[[nodiscard]] Endpoint with_secrets(Endpoint endpoint);

[[nodiscard]] std::vector<std::string> whole_environment();

}  // namespace cordon::inspector
