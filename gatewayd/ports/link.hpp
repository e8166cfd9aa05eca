// A socket that carries the messages of common/protocol/ports.hpp.
#pragma once

#include "common/protocol/ports.hpp"
#include "common/sys/loop.hpp"

namespace cordon::ports {

class Link {
public:
    using Hear = std::function<void(Kind, std::uint32_t id, std::string_view body)>;

    Link(int slot, Hear hear) : hear_(std::move(hear)), socket_(Fd(slot), [this] { receive(); }) {
        socket_.read(true);
    }

    void send(Kind kind, std::uint32_t id, std::string_view body = {}) {
        const Header header{kind, id, static_cast<std::uint32_t>(body.size())};
        socket_.write({terminal::bytes_of(header), body});
    }

    void stop_reading() { socket_.read(false); }

private:
    // EOF needs no answer here: the inspector sees the death that caused it.
    void receive() {
        Buffer& input = socket_.input;
        while (const auto header = terminal::value_in<Header>(input.view())) {
            if (header->size > max_piece) return stop_reading();
            if (input.size() < sizeof(Header) + header->size) return;
            hear_(header->kind, header->id, input.view().substr(sizeof(Header), header->size));
            input.consume(sizeof(Header) + header->size);
        }
    }

    Hear hear_;
    Stream socket_;
};

}  // namespace cordon::ports
