#include "inspector/keeper/client.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/text/secret.hpp"
#include "inspector/console.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis retry_after_failure{30'000};

// Opening a pipe that has taken the file's place would wait for ever. The text is fixed, since the keeper of
// files cannot open a catalog of messages.
std::string read_again(const Secret& secret) {
    const Fd file(::open(secret.file.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file && errno == EACCES)
        reject(
            "{}: {} is closed to this account, or now lies outside the folders that this run may read; start "
            "it again",
            secret.origin, secret.file);
    struct stat about{};
    const bool is_file = file && ::fstat(file.get(), &about) == 0 && S_ISREG(about.st_mode);
    auto content = is_file ? read_all(file.get(), max_secret) : std::nullopt;
    if (!content) reject("{}: {} was missing, or no file of at most 16 KiB", secret.origin, secret.file);
    return std::move(*content);
}

}  // namespace

KeptHeader::KeptHeader(const SecretHeader& header)
    : header_(header), started_(since_boot()), due_(started_ + header.value.refresh) {
    take(obtain_secret(header.value));
}

void KeptHeader::take(std::string value) {
    check_key(header_, value);
    value_ = std::move(value);
    failing_ = false;
}

void KeptHeader::warn_once(const Failure& failure) {
    if (!std::exchange(failing_, true))
        complain(fmt::format("warning: {}; the last secret stays in use", failure.message));
}

const std::string& KeptHeader::value() {
    const Secret& secret = header_.value;
    try {
        if (!secret.file.empty()) take(clean_secret(secret, read_again(secret)));
    } catch (const Failure& failure) {
        warn_once(failure);
    }
    return value_;
}

void KeptHeader::follow_schedule() {
    const Secret& secret = header_.value;
    if (secret.command.empty() || (!running_ && since_boot() < due_)) return;
    try {
        if (!running_) {
            started_ = since_boot();
            running_.emplace(secret);
        }
        auto printed = running_->advance();
        if (!printed) return;
        take(std::move(*printed));
    } catch (const Failure& failure) {
        warn_once(failure);
    }
    running_.reset();
    due_ = started_ + (failing_ ? std::min(secret.refresh, retry_after_failure) : secret.refresh);
}

void KeptHeader::watch(std::vector<pollfd>& watched, Millis& wait) const {
    if (running_) return running_->watch(watched);
    if (!header_.value.command.empty()) wait = std::clamp(due_ - since_boot(), Millis(0), wait);
}

KeeperClient::KeeperClient(const fs::path& state, const Endpoint& endpoint, Fd channel)
    : endpoint_(endpoint), channel_(std::move(channel)) {
    if (endpoint.oauth) token_.emplace(state, endpoint, [this] { return with_values(); });
    for (const SecretHeader& header : endpoint.headers) {
        if (header.value.kept) headers_.emplace_back(header);
    }
}

void KeeperClient::advance() {
    for (KeptHeader& header : headers_) header.follow_schedule();
    if (channel_ && !question_) hear_question();
    if (question_) answer();
}

void KeeperClient::hear_question() {
    const int heard = receive_byte(channel_.get());
    for (const auto question : {keeper::Question::current, keeper::Question::after_refusal}) {
        if (heard == static_cast<int>(question)) question_ = question;
    }
    // A courier that says anything else has lost its channel.
    if (!question_ && heard != no_byte_yet) channel_.reset();
}

void KeeperClient::answer() {
    std::optional<KeptToken::Answer> token;
    if (token_) token = token_->answer(question_ == keeper::Question::after_refusal);
    if (token_ && !token) return;
    question_.reset();

    const keeper::Supply supply = token && !*token ? token->error() : keeper::Supply::good;
    std::string line(1, static_cast<char>(supply));
    for (KeptHeader& header : headers_) line.append("\t").append(header.value());
    if (token && *token) line.append("\t").append(**token);
    // The channel never blocks, so a courier that reads no answers holds up no other.
    if (!write_all(channel_.get(), line + '\n')) channel_.reset();
}

// For a refresh, which must run no command. A secret from a pipe has been read by the courier, and is left
// out.
Endpoint KeeperClient::with_values() {
    Endpoint copy = endpoint_;
    copy.headers.clear();
    auto kept = headers_.begin();
    for (const SecretHeader& header : endpoint_.headers) {
        if (header.value.kept) {
            copy.headers.push_back({header.name, header.prefix + (kept++)->value()});
        } else if (header.value.file.empty()) {
            copy.headers.push_back(
                {header.name, header.prefix + (header.value.given() ? read_secret(header.value) : "")});
        }
    }
    return copy;
}

void KeeperClient::watch(std::vector<pollfd>& watched, Millis& wait) const {
    for (const KeptHeader& header : headers_) header.watch(watched, wait);
    if (token_) token_->watch(watched);
    if (!question_) watched.push_back({channel_.get(), POLLIN});
    if (question_) wait = std::min(wait, pulse_interval);
}

}  // namespace cordon::inspector
