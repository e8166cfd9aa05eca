#include "bridge/loopback/sink_hosts.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "bridge/loopback/dns.hpp"
#include "common/protocol/addresses.hpp"

namespace cordon::bridge {
namespace {

namespace slot = addresses::slot;

// Each row counts against limits.calls, which a client that keeps calling home must not use up.
constexpr std::size_t max_audited_hosts = 100;

bool is_open(int fd) {
    return ::fcntl(fd, F_GETFD) >= 0;
}

std::string take_file(int fd) {
    return read_all(Fd(fd).get(), 16 << 20).value_or("");
}

std::vector<std::string> hosts_of(const std::vector<Url>& sinks) {
    std::set<std::string> hosts;
    for (const Url& url : sinks) hosts.insert(url.address.host);
    return {hosts.begin(), hosts.end()};
}

}  // namespace

std::optional<SinkHostsPlan> SinkHostsPlan::read() {
    if (!is_open(slot::urls)) return std::nullopt;
    SinkHostsPlan plan{.key = take_file(slot::key), .certificate = take_file(slot::certificate)};
    std::istringstream urls(take_file(slot::urls));
    for (std::string line; std::getline(urls, line);) plan.sinks.push_back(parse_url(line).value());
    for (int listener = slot::first_listener; is_open(listener); ++listener)
        plan.listeners.push_back(listener);
    return plan;
}

SinkHosts::SinkHosts(const SinkHostsPlan& given, Gateway& gateway)
    : plan(given),
      tls(plan.key, plan.certificate, hosts_of(plan.sinks)),
      gateway_(gateway),
      resolver_(slot::resolver, [this](int) { resolve(); }) {}

std::optional<SinkHosts::Destination> SinkHosts::destination_of(const Request& request, bool secure) {
    const Address asked = parse_address(request.field("host"), secure ? 443 : 80).value_or(Address{});
    const auto found = std::ranges::find_if(
        plan.sinks, [&](const Url& sink) { return sink.secure == secure && sink.address == asked; });
    if (found != plan.sinks.end())
        return Destination{static_cast<std::uint16_t>(found - plan.sinks.begin()), found->origin()};
    audit_unknown_host(asked.host);
    return std::nullopt;
}

void SinkHosts::resolve() {
    std::array<char, 512> query{};
    sockaddr_in asker{};
    socklen_t asker_size = sizeof asker;
    auto* address = reinterpret_cast<sockaddr*>(&asker);
    const ssize_t size = ::recvfrom(slot::resolver, query.data(), query.size(), 0, address, &asker_size);
    const auto answer = answer_dns({query.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
    if (!answer) return;
    // A client that goes on to another port than HTTP's is refused by the kernel, so this is its only trace.
    const auto is_named = [&answer](const Url& sink) { return sink.address.host == answer->host; };
    if (!answer->host.empty() && std::ranges::none_of(plan.sinks, is_named)) audit_unknown_host(answer->host);
    ::sendto(slot::resolver, answer->packet.data(), answer->packet.size(), 0, address, asker_size);
}

// The name is the agent's own text, so the row does not hold it.
void SinkHosts::audit_unknown_host(const std::string& host) {
    if (unknown_hosts_.size() < max_audited_hosts && unknown_hosts_.insert(host).second)
        gateway_.audit(wire::Refusal::unknown_host);
}

}  // namespace cordon::bridge
