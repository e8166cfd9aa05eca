// One connection, at either end: copies bytes between its socket and the link to the guard.
#pragma once

#include "gatewayd/ports/link.hpp"

namespace cordon::ports {

class Pump {
public:
    // `done` is called once, on a later turn, and should destroy this.
    Pump(Fd socket, Link& link, std::uint32_t id, std::function<void()> done);
    Pump(const Pump&) = delete;
    Pump& operator=(const Pump&) = delete;
    virtual ~Pump() = default;

    void hear(Kind kind, std::string_view body);

protected:
    // Whether what the socket has sent may go on. It may be rewritten here.
    [[nodiscard]] virtual bool prepare(Buffer& /*input*/) { return true; }
    virtual void deliver(std::string_view bytes) { write(bytes); }
    // The other end has closed.
    virtual void explain(std::string_view /*reason*/) {}

    void tell(Kind kind, std::string_view body = {}) { link_.send(kind, id_, body); }
    void write(std::string_view bytes) { socket_.write({bytes}); }
    // Once all that is queued has been written.
    void close();

private:
    void advance();

    Link& link_;
    const std::uint32_t id_;
    std::function<void()> done_;
    bool may_send_ = false, owes_more_ = false, closing_ = false;
    Stream socket_;
};

}  // namespace cordon::ports
