// Models as sinks: filters each request, puts it to the guard, and relays the answer or its stream.
#pragma once

#include "common/protocol/wire.hpp"
#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

class Models {
public:
    using Send =
        std::function<void(wire::Kind, std::uint32_t id, std::uint16_t detail, std::string_view body)>;

    Models(const Plan& plan, Guard& guard, Http& http, Send send);

    // False if the id is already in use.
    [[nodiscard]] bool call(std::uint32_t id, Api api, std::string_view beta, std::string_view request);
    void cancel(std::uint32_t id);

    [[nodiscard]] std::size_t open_calls() const { return calls_.size(); }

private:
    struct Call {
        Call(const Model& to, Ticket admitted, std::size_t sent, std::size_t limit)
            : model(to), ticket(admitted), request_bytes(sent), events(limit), watch(to.api) {}

        const Model& model;
        Ticket ticket;
        std::size_t request_bytes, streamed_bytes = 0;
        model::EventReader events;
        model::StreamWatch watch;
        audit::KeyedDigest digest;
        std::optional<Timer> idle, total;
        std::optional<Transfer> transfer;
    };

    [[nodiscard]] const Model* choose(Api api, std::string_view name) const;
    void dispatch(std::uint32_t id, const Model& model, std::string_view beta, const json::Value& body);
    void progress(std::uint32_t id);
    void relay_events(std::uint32_t id, Call& call);
    void relay_whole(std::uint32_t id, Call& call);
    // Ends a call that was dispatched. `known` is fixed text for the provider's own error, if it has one.
    void fail(std::uint32_t id, Reason why, std::string_view known = {});
    void refuse(std::uint32_t id, Api api, Reason why, std::string_view note = {});
    model::Usage charge(model::Usage usage, std::size_t bytes_in, std::size_t bytes_out, bool final);

    const Plan& plan_;
    Guard& guard_;
    Http& http_;
    Send send_;
    std::uint64_t tokens_used_ = 0;
    std::map<std::uint32_t, Call> calls_;
};

}  // namespace cordon::gatewayd
