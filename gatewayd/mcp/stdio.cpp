// One JSON message a line, on the pipes of a server that the inspector started.
#include "common/sys/pace.hpp"
#include "gatewayd/mcp/id_scanner.hpp"
#include "gatewayd/mcp/transport.hpp"

namespace cordon::mcp {
namespace {

// Servers print banners and debug lines among their messages. This much of that is skipped:
constexpr std::size_t max_banner = 64 << 10;  // before the first result,
constexpr std::size_t max_stray = 1 << 20;    // and between two later messages.

// A debug line may quote a message, but then it does not start as one.
bool looks_like_message(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size()));
    return (line.starts_with('{') || line.starts_with("[{")) && line.contains("\"jsonrpc\"");
}

// What follows text that was printed without a newline. Only an answer counts: servers also log the requests
// that they get.
std::optional<json::Value> answer_after_text(std::string_view line) {
    line.remove_prefix(std::min(line.find('{'), line.size()));
    if (!looks_like_message(line)) return std::nullopt;
    auto message = json::parse(line, message_reading);
    if (!message || message->find("jsonrpc") == nullptr) return std::nullopt;
    if (message->find("result") == nullptr && message->find("error") == nullptr) return std::nullopt;
    return std::move(*message);
}

class Stdio final : public Transport {
public:
    Stdio(Fd to_server, Fd from_server, std::size_t limit, Receiver& receiver)
        : limit_(limit),
          receiver_(receiver),
          to_(std::in_place, std::move(to_server), [this] { check_alive(); }),
          from_(std::move(from_server), [this] { receive(); }) {
        from_.read(true);
    }

    void send(Outgoing message) override {
        if (to_) to_->write({message.body, "\n"});
        if (message.delivered) message.delivered();
    }

    [[nodiscard]] bool congested() const override { return !to_ || to_->backlog() > limit_; }

    // The end of its stdin tells a server to save and exit. Its stdout is still read, so that it cannot
    // block.
    void end_session() override { to_.reset(); }

private:
    void receive() {
        Buffer& input = from_.input;
        while (!input.empty() && !endless_banner()) {
            pace();
            const std::size_t newline = input.line_length();
            const bool whole = newline != std::string_view::npos;
            const std::string_view line = input.view().substr(0, newline);
            if (!oversized_ && line.size() > limit_) oversized_.emplace();
            if (oversized_) {
                take_oversized(line, whole);
            } else if (whole) {
                take(without_bom(line));
            } else {
                break;
            }
            input.consume(whole ? line.size() + 1 : line.size());
        }
        check_alive();
    }

    void take_oversized(std::string_view piece, bool last) {
        oversized_->feed(piece);
        if (last)
            fail(*std::exchange(oversized_, {}), Fault::too_large, "an answer is larger than limits.frame");
    }

    void take(std::string_view line) {
        if (!looks_like_message(line)) {
            auto answer = answer_after_text(line);
            return answer ? deliver(std::move(*answer)) : skip(line);
        }
        auto message = json::parse(line, message_reading);
        if (message && message->is_object()) {
            if (message->find("jsonrpc") == nullptr) return skip(line);
            return deliver(std::move(*message));
        }
        if (!answered_) return skip(line);
        IdScanner scanner;
        scanner.feed(line);
        fail(scanner, Fault::error, "its answer is not JSON-RPC");
    }

    void deliver(json::Value message) {
        // Refusing the probe does not count: the banner may come with `initialize`.
        answered_ = answered_ || message.find("result") != nullptr;
        if (answered_) skipped_ = 0;
        receiver_.on_message(std::move(message), 0);
    }

    void skip(std::string_view line) {
        skipped_ += line.size() + 1;
        if (!answered_ || skipped_ <= max_stray) return;
        skipped_ = 0;
        receiver_.on_fault(every_request, Fault::error, "it printed more than 1 MiB that is not JSON-RPC");
    }

    [[nodiscard]] bool endless_banner() const { return !answered_ && skipped_ > max_banner; }

    void fail(const IdScanner& scanner, Fault fault, std::string_view detail) {
        receiver_.on_fault(scanner.id().value_or(every_request), fault, detail);
    }

    void check_alive() {
        if (endless_banner()) {
            from_.read(false);
            receiver_.on_fault(every_request, Fault::gone,
                               "it printed more than 64 KiB that is not JSON-RPC");
        } else if (to_ && (from_.ended() || to_->broken())) {
            receiver_.on_fault(every_request, Fault::gone, "it exited");
        }
    }

    std::size_t limit_;
    Receiver& receiver_;
    std::optional<IdScanner> oversized_;  // While a line that is too long passes.
    std::size_t skipped_ = 0;
    bool answered_ = false;
    std::optional<Stream> to_;
    Stream from_;
};

}  // namespace

std::unique_ptr<Transport> over_stdio(Fd to_server, Fd from_server, std::size_t limit, Receiver& receiver) {
    return std::make_unique<Stdio>(std::move(to_server), std::move(from_server), limit, receiver);
}

}  // namespace cordon::mcp
