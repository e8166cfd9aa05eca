// control.sock: one JSON line in, one out. Only the operator's uid is heard.
#pragma once

#include "common/sys/loop.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

class ControlSocket {
public:
    ControlSocket(Guard& guard, uid_t operator_uid);

private:
    struct Client {
        std::optional<Stream> stream;
        bool heard = false;
        Reason verdict;
        std::int64_t revision = 0;
    };

    void accept();
    void hear(std::uint64_t key);
    void answer(std::uint64_t key);

    Guard& guard_;
    uid_t operator_uid_;
    std::map<std::uint64_t, Client> clients_;
    std::uint64_t last_key_ = 0;
    Poll listener_;
};

}  // namespace cordon::gatewayd
