#include "inspector/keeper/command.hpp"

#include <fcntl.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "common/text/failure.hpp"
#include "common/text/secret.hpp"
#include "inspector/config/config.hpp"
#include "inspector/config/secret_command.hpp"

namespace cordon::inspector {
namespace {

// Long enough for a person to unlock a password manager.
constexpr Millis command_timeout{60'000};

Command command_for(const Secret& secret, const Fd& output) {
    const fs::path program = program_of(secret);
    if (::access(program.c_str(), X_OK) != 0) {
        reject("{}: cannot run {}: {}; install it, or give the path of a program", secret.origin,
               secret.command[0], program.empty() ? "it is not on PATH" : last_error());
    }
    Command command{.argv = secret.command, .env = whole_environment()};
    command.argv[0] = program;
    command.slots.lend(STDOUT_FILENO, output.get());
    command.prepare = [&secret] { must(::chdir(secret.folder.c_str()), "enter the configuration's folder"); };
    return command;
}

// A run's start holds these signals back, to take them at a moment of its choice.
bool is_told_to_stop() {
    sigset_t pending{};
    ::sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

}  // namespace

SecretCommand::SecretCommand(const Secret& secret, Pipe output)
    : secret_(secret),
      child_(command_for(secret, output.write)),
      output_(std::move(output.read)),
      deadline_(now() + command_timeout) {
    must(::fcntl(output_.get(), F_SETFL, O_NONBLOCK), "read a command's output");
}

void SecretCommand::read_output() {
    std::array<char, 4096> piece{};
    while (output_ && printed_.size() <= max_secret) {
        const ssize_t got = ::read(output_.get(), piece.data(), piece.size());
        if (got < 0) break;
        if (got == 0) output_.reset();
        printed_.append(piece.data(), static_cast<std::size_t>(got));
    }
    explicit_bzero(piece.data(), piece.size());
}

// Its exit counts, and not the end of its output, which a daemon that it has started may keep open.
std::optional<std::string> SecretCommand::advance() {
    const std::optional<int> status = child_.process.status();
    read_output();
    const std::string& name = secret_.command[0];
    if (printed_.size() > max_secret)
        reject("{}: {} printed more than 16 KiB; it must print the secret alone", secret_.origin, name);
    if (status == 0) return clean_secret(secret_, printed_);
    if (status) {
        reject("{}: {} exited with {}; run it yourself to see why, and mind that here it has no terminal",
               secret_.origin, name, *status);
    }
    if (now() >= deadline_)
        reject("{}: {} did not end within 60 s; sign in to it, or unlock it, first", secret_.origin, name);
    return std::nullopt;
}

void SecretCommand::watch(std::vector<pollfd>& watched) const {
    watched.push_back({child_.process.pidfd(), POLLIN});
    watched.push_back({output_.get(), POLLIN});
}

std::string obtain_secret(const Secret& secret) {
    if (secret.command.empty()) return read_secret(secret);
    SecretCommand command(secret);
    while (!is_told_to_stop()) {
        if (auto value = command.advance()) return std::move(*value);
        std::vector<pollfd> watched;
        command.watch(watched);
        ::poll(watched.data(), watched.size(), static_cast<int>(pulse_interval.count()));
    }
    throw Failure{Ending::stopped, ""};
}

Endpoint with_secrets(Endpoint endpoint) {
    for (SecretHeader& header : endpoint.headers) {
        if (header.value.given()) header = {header.name, header.prefix + obtain_secret(header.value)};
    }
    return endpoint;
}

std::vector<std::string> whole_environment() {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
    return entries;
}

}  // namespace cordon::inspector
