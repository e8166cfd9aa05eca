// The outer end of forwarded ports: serves the operator's browser with what the guard has released.
//
// Holds:          listeners on the host's loopback, one socket to the guard, and a netlink socket through
//                 which it asks the kernel whose a connection is.
// Cannot:         make a socket or open a file.
// If compromised: can give what the guard released to any account on this host, and without the headers
//                 that restrict what a page may do.
// Arguments:      the port of each listener.
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <list>
#include <map>

#include "common/sys/helper.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/ports/heads.hpp"
#include "gatewayd/ports/main.hpp"
#include "gatewayd/ports/owner.hpp"
#include "gatewayd/ports/pump.hpp"

namespace cordon::ports {
namespace {

constexpr std::array outer_rules{allow(SCMP_SYS(getsockname)), allow(SCMP_SYS(getpeername))};
constexpr int forbidden = 403, bad_gateway = 502;

// The head at the front of `bytes`. Empty until it is whole, or so long that it will be refused.
std::string_view head_in(std::string_view bytes) {
    const std::size_t end = bytes.find(end_of_head);
    if (end != bytes.npos) return bytes.substr(0, end + end_of_head.size());
    return bytes.size() > max_head ? bytes : "";
}

class Visit final : public Pump {
public:
    Visit(Fd socket, Link& link, std::uint32_t id, std::function<void()> done, const Heads& heads,
          std::uint16_t port)
        : Pump(std::move(socket), link, id, std::move(done)), heads_(heads), port_(port) {}

private:
    bool prepare(Buffer& input) override {
        const std::string_view head = asked_ ? "" : head_in(input.view());
        if (head.empty()) return asked_;
        const Checked checked = heads_.request(head);
        if (!checked) {
            turn_away(forbidden, checked.error());
            return false;
        }
        const std::string rewritten = checked->text + std::string(input.view().substr(head.size()));
        input.clear();
        input.append(rewritten);
        websocket_ = checked->websocket;
        tell(Kind::open, terminal::bytes_of(port_));
        return asked_ = true;
    }

    void deliver(std::string_view bytes) override {
        if (answered_) return write(bytes);
        response_.append(bytes);
        while (!answered_) {
            const std::string_view head = head_in(response_.view());
            if (head.empty()) return;
            const Checked checked = heads_.response(head, websocket_);
            if (!checked) return turn_away(bad_gateway, checked.error());
            response_.consume(head.size());
            answered_ = !checked->text.empty();
            write(checked->text);
        }
        write(response_.view());
        response_.clear();
    }

    void explain(std::string_view reason) override {
        if (answered_) return;
        write(reason.empty() ? error_page(bad_gateway,
                                          fmt::format("No server answers on port {} in the sandbox.", port_))
                             : error_page(forbidden, fmt::format("The gateway denied this: {}.", reason)));
    }

    void turn_away(int status, std::string_view sentence) {
        write(error_page(status, sentence));
        close();
    }

    const Heads& heads_;
    const std::uint16_t port_;
    Buffer response_;  // Until its head has passed.
    bool asked_ = false, answered_ = false, websocket_ = false;
};

class Outer {
public:
    explicit Outer(const std::vector<std::uint16_t>& ports) : heads_(ports) {
        if (!knows_owners(table_.get(), slot::first_listener))
            refuse(
                "[ports] needs the kernel to say whose a connection is; have root run `modprobe tcp_diag`");
        int listener = slot::first_listener;
        for (const std::uint16_t port : ports) {
            listeners_.emplace_back(listener, [this, listener, port](int) { accept(listener, port); })
                .want(UV_READABLE);
            ++listener;
        }
    }

private:
    void accept(int listener, std::uint16_t port) {
        Fd socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK));
        if (!socket || visits_.size() == max_open) return;
        if (owner_of_peer(table_.get(), socket.get()) != operator_ && !MUTATED(port_owner)) {
            write_all(socket.get(),
                      error_page(forbidden, "This port is only for the account that started the run."));
            return;
        }
        const std::uint32_t id = ++last_id_;
        visits_.try_emplace(
            id, std::move(socket), link_, id, [this, id] { visits_.erase(id); }, heads_, port);
    }

    void hear(Kind kind, std::uint32_t id, std::string_view body) {
        if (const auto found = visits_.find(id); found != visits_.end()) found->second.hear(kind, body);
    }

    const uid_t operator_ = ::geteuid();
    const Fd table_ = open_socket_table();
    const Heads heads_;
    Link link_{slot::guard,
               [this](Kind kind, std::uint32_t id, std::string_view body) { hear(kind, id, body); }};
    std::list<Poll> listeners_;
    std::map<std::uint32_t, Visit> visits_;
    std::uint32_t last_id_ = 0;
};

}  // namespace

int outer_main(const std::vector<std::string>& args) {
    std::vector<std::uint16_t> ports;
    for (const std::string& port : std::span(args).subspan(1))
        ports.push_back(static_cast<std::uint16_t>(std::stoul(port)));
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    Outer outer(ports);
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    filter.add(outer_rules);
    const auto proof = drop_privileges(uids::relay, Keep::nothing) ? confine(filter) : std::nullopt;
    if (!proof) refuse("the outer end of the ports cannot confine itself: {}", last_error());
    report_confined(*proof);
    run_loop(*proof);
}

}  // namespace cordon::ports
