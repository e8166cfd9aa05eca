// What the inspector tells the guard: messages of one size, on a socket that keeps them apart.
#pragma once

#include <sys/socket.h>

#include <cstring>

#include "common/protocol/control.hpp"
#include "common/sys/fd.hpp"

namespace cordon {

// What a server had been asked to do when it ended.
enum class Asked : std::uint8_t { nothing, end_of_input, sigterm, sigkill };

struct Order {
    enum class Kind : std::uint8_t {
        none,         // Nothing has come yet. Never sent.
        admit,        // With the input and the agent's gate.
        server_exit,  // `server`, `status` and `asked`.
        cause,        // The run is ending, for `ending`.
        save,         // The agent is dead, and `ending` is the verdict. Servers may save.
        leave,        // The same, but nothing more may happen.
    };
    Kind kind = Kind::none;
    Ending ending = Ending::running;
    std::uint8_t server = 0;  // In Plan::servers.
    std::uint8_t status = 0;  // The exit code, or 128 and the signal.
    Asked asked = Asked::nothing;
};

struct Admission {
    Fd input, gate;
};

// An order, and room for the two descriptors of an Admission.
class OrderPacket {
public:
    explicit OrderPacket(Order order = {}) : order_(order) {}
    OrderPacket(const OrderPacket&) = delete;
    OrderPacket& operator=(const OrderPacket&) = delete;

    bool send(int socket, const Admission* admission = nullptr) {
        if (admission == nullptr) {
            message_.msg_controllen = 0;
        } else {
            const Descriptors fds{admission->input.get(), admission->gate.get()};
            cmsghdr* header = CMSG_FIRSTHDR(&message_);
            header->cmsg_len = CMSG_LEN(sizeof fds);
            header->cmsg_level = SOL_SOCKET;
            header->cmsg_type = SCM_RIGHTS;
            std::memcpy(CMSG_DATA(header), fds.data(), sizeof fds);
        }
        return ::sendmsg(socket, &message_, MSG_DONTWAIT) == sizeof order_;
    }

    // The inspector's EOF arrives as a cause.
    [[nodiscard]] Order receive(int socket, Admission& admission) {
        const ssize_t size = ::recvmsg(socket, &message_, MSG_DONTWAIT);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return {};
        if (size != sizeof order_) return {.kind = Order::Kind::cause, .ending = Ending::inspector_lost};
        Descriptors fds{};
        cmsghdr* header = CMSG_FIRSTHDR(&message_);
        if (header != nullptr && header->cmsg_len == CMSG_LEN(sizeof fds)) {
            std::memcpy(fds.data(), CMSG_DATA(header), sizeof fds);
            admission = {Fd(fds[0]), Fd(fds[1])};
        }
        return order_;
    }

private:
    using Descriptors = std::array<int, 2>;

    Order order_;
    iovec data_{&order_, sizeof order_};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control_{};
    msghdr message_{.msg_iov = &data_,
                    .msg_iovlen = 1,
                    .msg_control = control_.data(),
                    .msg_controllen = control_.size()};
};

}  // namespace cordon
