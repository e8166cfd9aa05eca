// control.sock, and the socket for the baseline's approvers: one JSON line in, one out.
// The operator and root are heard. So are the approvers, but only about the calls that wait.
#pragma once

#include <map>

#include "common/sys/loop.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

class ControlSocket {
public:
    ControlSocket(Guard& guard, uid_t operator_uid);

private:
    struct Client {
        std::optional<Stream> stream;
        uid_t uid = 0;
        bool heard = false, answered = false;
        json::Value revised;  // The answer to a revision, until the calls before it have ended.
    };

    void accept(int listener);
    [[nodiscard]] bool is_operator(uid_t uid) const;
    [[nodiscard]] bool may_decide(uid_t uid) const;
    [[nodiscard]] json::Value list_waiting(std::string_view which, uid_t asker) const;
    void hear(std::uint64_t key);
    void revise(std::uint64_t key, const json::Value& request);
    [[nodiscard]] json::Value decide(const json::Value& request, uid_t approver) const;
    void answer(std::uint64_t key, const json::Value& reply);

    Guard& guard_;
    uid_t operator_uid_;
    std::map<std::uint64_t, Client> clients_;
    std::uint64_t last_key_ = 0;
    Poll listener_;
    std::optional<Poll> approvers_listener_;
};

}  // namespace cordon::gatewayd
