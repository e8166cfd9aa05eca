// One JSON message a line, on the pipes of a server that the inspector started.
#include "gatewayd/mcp/id_scanner.hpp"
#include "gatewayd/mcp/transport.hpp"

namespace cordon::mcp {
namespace {

constexpr std::size_t max_banner = 64 << 10;

class Stdio final : public Transport {
public:
    Stdio(Fd to_server, Fd from_server, std::size_t limit, Receiver& receiver)
        : limit_(limit),
          receiver_(receiver),
          to_(std::move(to_server), [this] { check_alive(); }),
          from_(std::move(from_server), [this] { receive(); }) {
        from_.read(true);
    }

    void send(Outgoing message) override {
        to_.write({message.body, "\n"});
        if (message.delivered) message.delivered();
    }

    [[nodiscard]] bool congested() const override { return to_.backlog() > limit_; }

private:
    void receive() {
        Buffer& input = from_.input;
        while (!input.empty() && banner_ <= max_banner) {
            const std::size_t newline = input.line_length();
            const bool whole = newline != std::string_view::npos;
            const std::string_view line = input.view().substr(0, newline);
            if (!skipping_ && line.size() > limit_) skipping_.emplace();
            if (skipping_) {
                skipping_->feed(line);
                if (whole)
                    fail(*std::exchange(skipping_, {}), Fault::too_large,
                         "an answer is larger than limits.frame");
            } else if (whole) {
                take(line);
            } else {
                break;
            }
            input.consume(line.size() + (whole ? 1 : 0));
        }
        check_alive();
    }

    void take(std::string_view line) {
        auto message = json::parse(without_bom(line));
        if (message && message->find("jsonrpc") != nullptr) {
            // Refusing the probe does not count: the banner may come with `initialize`.
            answered_ = answered_ || message->find("result") != nullptr;
            receiver_.on_message(std::move(*message));
        } else if (!answered_) {
            banner_ += line.size() + 1;
        } else if (line.find_first_not_of(" \t\r") != std::string_view::npos) {
            IdScanner scanner;
            scanner.feed(line);
            fail(scanner, Fault::error, "it wrote a line that is not JSON-RPC");
        }
    }

    void fail(const IdScanner& scanner, Fault fault, std::string_view detail) {
        receiver_.on_fault(scanner.id().value_or(every_request), fault, detail);
    }

    void check_alive() {
        if (banner_ > max_banner) {
            from_.read(false);
            receiver_.on_fault(every_request, Fault::gone,
                               "it printed more than 64 KiB that is not JSON-RPC");
        } else if (from_.ended() || to_.broken()) {
            receiver_.on_fault(every_request, Fault::gone, "it exited");
        }
    }

    std::size_t limit_;
    Receiver& receiver_;
    std::optional<IdScanner> skipping_;
    std::size_t banner_ = 0;
    bool answered_ = false;
    Stream to_, from_;
};

}  // namespace

std::unique_ptr<Transport> over_stdio(Fd to_server, Fd from_server, std::size_t limit, Receiver& receiver) {
    return std::make_unique<Stdio>(std::move(to_server), std::move(from_server), limit, receiver);
}

}  // namespace cordon::mcp
