// An MCP client for one server, in either era. It offers no roots, sampling or elicitation, makes its
// own request ids, and passes on nothing that a server says except tool definitions and results.
#pragma once

#include <expected>

#include "gatewayd/mcp/transport.hpp"

namespace cordon::mcp {

struct Trouble {
    Fault fault;
    std::string detail;  // Fixed text.
};
using Answer = std::expected<json::Value, Trouble>;

class Client final : private Receiver {
public:
    struct Events {
        std::function<void()> listing_began;
        std::function<void(const json::Value& tool)> listed;
        std::function<void(bool whole)> listing_ended;
    };

    Client(const Server& server, const Limits& limits, Events events,
           const std::function<std::unique_ptr<Transport>(Receiver&)>& connect);

    // Greets and lists first if either is due, then calls `then`: at once if neither is.
    void when_settled(std::function<void()> then);

    [[nodiscard]] bool settled() const { return gone_ || (greeted() && !stale_ && !settling_); }
    [[nodiscard]] bool greeted() const { return !version_.empty(); }
    [[nodiscard]] const std::string& version() const { return version_; }
    [[nodiscard]] const std::string& trouble() const { return trouble_; }
    // Whether calls carry `Mcp-Param-*` headers.
    [[nodiscard]] bool mirrors() const;

    std::int64_t call(std::string_view tool, std::string_view arguments, std::vector<std::string> headers,
                      std::function<void(Answer)> done);
    void cancel(std::int64_t id);

    [[nodiscard]] Transport& transport() const { return *transport_; }

private:
    void on_message(json::Value message) override;
    void on_fault(std::int64_t id, Fault fault, std::string_view detail) override;
    void on_deaf() override;
    void on_listening() override;

    // `members` is the inside of the params object.
    std::int64_t request(std::string_view method, std::string_view members, bool modern,
                         std::function<void(Answer)> done, std::vector<std::string> headers = {});
    void notify(std::string_view method, const json::Value& params, std::function<void()> delivered = {});
    void forget(std::int64_t id);

    void greet();
    void discover(bool may_retry = true);
    void initialize();
    void adopt(std::string_view version, const json::Value& greeting);
    void start_listing();
    void list_first_page();
    void list_page(const json::Value& cursor, int page);
    void settle(std::string trouble);

    const Server& server_;
    const Limits& limits_;
    Events events_;
    std::unique_ptr<Transport> transport_;
    std::map<std::int64_t, std::function<void(Answer)>> pending_;
    std::vector<std::function<void()>> waiting_;
    std::string version_, trouble_;
    json::Value late_discovery_;
    std::int64_t last_id_ = 0, probe_ = 0, step_ = 0, subscription_ = 0;
    bool settling_ = false, gone_ = false, announces_changes_ = false, listed_before_ = false;
    bool may_greet_again_ = false;
    bool stale_ = true;     // The next call must wait for a fresh listing.
    bool changed_ = false;  // The server has said so, since the last listing began.
    Timer probe_timer_, listen_timer_, settle_timer_;
};

}  // namespace cordon::mcp
