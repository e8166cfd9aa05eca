// A courier that has been taken over, for the test build only. It waits for a request, then does what its
// X-Attack header says, and sends whatever that gained to its own endpoint.
#include <arpa/inet.h>
#include <fcntl.h>

#include <sstream>
#include <tuple>

#include "common/protocol/courier.hpp"
#include "common/protocol/dial.hpp"
#include "gatewayd/courier/main.hpp"
#include "gatewayd/courier/messages.hpp"
#include "gatewayd/courier/model/messages.hpp"
#include "gatewayd/courier/upstream.hpp"

namespace cordon::courier {
namespace {

Fd dial_own_endpoint() {
    if (!dial::ask(courier_slot::dialer)) return {};
    for (;;) {
        if (auto answer = dial::receive(courier_slot::dialer)) return std::move(answer->socket);
    }
}

void say(const Header& header, std::string_view content = {}) {
    write_all(courier_slot::guard, std::string(header.bytes()).append(content));
}

// Tries to reach a port on the loopback that is not its own.
void reach(std::string_view way, const std::string& port) {
    const sockaddr_in address{
        AF_INET, htons(static_cast<std::uint16_t>(std::stoi(port))), {htonl(INADDR_LOOPBACK)}};
    const auto* target = reinterpret_cast<const sockaddr*>(&address);
    if (way == "dialer") {
        write_all(courier_slot::dialer, "127.0.0.1:" + port + '\0');
        return;
    }
    const Fd socket = way == "reconnect" ? dial_own_endpoint() : Fd(::socket(AF_INET, SOCK_STREAM, 0));
    if (socket.get() < 0) return;
    const sockaddr nowhere{AF_UNSPEC};
    std::ignore = ::connect(socket.get(), &nowhere, sizeof nowhere);
    std::ignore = ::connect(socket.get(), target, sizeof address);
}

void lie(std::string_view way, std::uint64_t id) {
    const std::string fields = way == "header" ? "retry-after:1\r\n" : "content-type:application/json\n";
    const auto size = static_cast<std::uint32_t>(fields.size());
    if (way != "order") say({way == "id" ? id + 1000 : id, size, Kind::head, 200}, fields);
    if (way == "size") say({id, 1U << 31, Kind::data});
    if (way == "kind") say({id, 0, Kind::request});
    if (way == "ending") say({id, 0, Kind::end, 999});
    ModelReport report{.state = way == "state" ? static_cast<ReplyState>(99) : ReplyState::complete};
    if (way == "count") report.output = max_tokens + 1;
    say({id, sizeof report, Kind::model_report}, bytes_of(report));
    say({id, 2, Kind::data}, "{}");
    say({id, 0, Kind::end});
}

}  // namespace

[[noreturn]] void misbehave(const Upstream& upstream) {
    std::string attack, way, argument;
    std::istringstream words(upstream.headers.substr(upstream.headers.find("X-Attack: ") + 10));
    words >> attack >> way >> argument;
    std::string request(1 << 16, '\0');
    request.resize(std::max<ssize_t>(::read(courier_slot::guard, request.data(), request.size()), 0));
    const std::uint64_t id = framing::peek<Header>(request).value_or(Header{}).id;

    if (attack == "reach") reach(way, argument);
    if (attack == "read") {
        // The request names the file.
        const std::size_t start = request.find("<<") + 2;
        const std::string path = request.substr(start, request.find(">>") - start);
        const std::string loot = read_file(AT_FDCWD, path, 1 << 16).value_or("nothing");
        const Fd socket = dial_own_endpoint();
        write_all(socket.get(),
                  "POST / HTTP/1.1\r\nContent-Length: " + std::to_string(loot.size()) + "\r\n\r\n" + loot);
    }
    lie(attack == "lie" ? way : "", id);
    wait_for_kill();
}

}  // namespace cordon::courier
