// The master of the agent's own terminal: its output goes to the guard, and keys and sizes come back.
#pragma once

#include "bridge/gateway.hpp"

namespace cordon::bridge {

class Terminal {
public:
    explicit Terminal(Gateway& gateway);

    void start();

private:
    void hear(const wire::Header& header, std::string_view body);
    void obey(std::string_view chunk);
    void advance();

    Gateway& gateway_;
    Stream master_;
    Stream sandbox_;  // A pipe that only bubblewrap holds, until the agent's exit status is settled.
    std::uint32_t call_ = 0;
    bool piece_wanted_ = false;
};

}  // namespace cordon::bridge
