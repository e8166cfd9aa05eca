// One request on one connection, and its response on the way to the guard. Nothing is ever sent again: when a
// connection breaks, nobody knows whether the endpoint has acted.
#pragma once

#include "gatewayd/courier/connection.hpp"
#include "gatewayd/courier/model/reply.hpp"
#include "gatewayd/courier/packages/reply.hpp"
#include "gatewayd/courier/packed.hpp"
#include "gatewayd/courier/redactor.hpp"
#include "gatewayd/courier/response.hpp"
#include "gatewayd/courier/upstream.hpp"

namespace cordon::courier {

class Exchange {
public:
    // `over` is called once the guard has been told the end. It may destroy the exchange.
    Exchange(Upstream& upstream, Stream& guard, std::uint64_t id, std::string_view request,
             std::function<void()> over, const std::optional<ModelReading>& model = {});

    // Each of these may call `over`.
    void start_on_new(Fd socket);
    void start_on_used(std::unique_ptr<Connection> connection);
    void acknowledge(std::size_t bytes);
    void fail(End why);

    // Once it is over: its connection, if that can carry another request.
    [[nodiscard]] std::unique_ptr<Connection> take_connection() { return std::move(connection_); }

private:
    void ask_for_tunnel();
    void send_request();
    void advance();
    [[nodiscard]] bool move_bytes();
    void take_content(std::string_view bytes, bool last);
    void finish_response();
    void tell_head(const Head& head);
    void judge_key(const Head& head);
    void note_coding(std::string_view header, std::string_view coding);
    void tell_content();
    void tell_leads(std::string_view lines);
    void tell_of_removal();
    void tell(Kind kind, int detail = 0, std::string_view body = {});

    Upstream& upstream_;
    std::uint64_t rotations_ = upstream_.rotations;  // Of the secrets that the request was written with.
    Stream& guard_;
    std::uint64_t id_;
    std::function<void()> over_;
    bool bodiless_;
    bool tunnelling_ = false;
    Buffer request_, unsent_;  // The request waits in the first while a tunnel is opened.
    Buffer received_;          // From the connection, not yet parsed.
    Buffer content_;           // Free of secrets, and waiting for room in the guard.
    Buffer untold_;            // Messages for the guard, until the end of the turn.
    std::size_t room_ = window;
    std::unique_ptr<Connection> connection_;
    std::optional<ResponseReader> response_;
    std::optional<Redactor> redactor_;
    std::optional<PackedSearch> packed_;
    std::optional<packages::Reply> package_;
    std::optional<ModelReply> model_;  // Stands between the search for secrets and `content_`.
    bool succeeded_ = false;           // By its status.
    bool told_of_removal_ = false;
    std::optional<End> end_;
    Timer resume_;
};

}  // namespace cordon::courier
