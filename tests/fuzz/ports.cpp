// Whatever head the agent's server sends, the browser gets one head, with Cordon's policy and no other.
#include <array>

#include "gatewayd/ports/heads.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_ports(std::string_view input) {
    static const ports::Heads heads(std::array<std::uint16_t, 1>{3000});
    if (const ports::Checked request = heads.request(input))
        HOLDS(request->text.find(ports::end_of_head) + ports::end_of_head.size() == request->text.size());
    const ports::Checked response = heads.response(input, input.size() % 2 == 0);
    if (!response || response->text.empty()) return;
    const std::string& text = response->text;
    HOLDS(text.find(ports::end_of_head) + ports::end_of_head.size() == text.size());
    for (std::size_t at = 0; at < text.size(); ++at) HOLDS((text[at] == '\r') == (text[at + 1] == '\n'));
    constexpr std::string_view policy = "\nContent-Security-Policy:";
    HOLDS(text.contains(policy) && text.find(policy) == text.rfind(policy));
}

Seeds ports_seeds() {
    return {
        "GET /a HTTP/1.1\r\nHost: localhost:3000\r\nOrigin: http://localhost:3000\r\nUpgrade: "
        "websocket\r\n\r\n",
        "HTTP/1.0 302 Found\r\nLocation: http://localhost:3000/a\r\nX-A: b\r\n c\r\nContent-Length: "
        "1\r\n\r\n",
        "HTTP/1.1 101 A\r\nContent-Security-Policy: report-uri /a\r\nSec-WebSocket-Accept: a\r\n\r\n"};
}

const Target ports_target("ports", check_ports, ports_seeds);

}  // namespace
}  // namespace cordon::fuzz
