// How far away an IP address is. A stranger who names an address must not lead Cordon closer to home.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace cordon {

// One bit each. `special` is link-local, multicast and the like, where clouds keep their metadata services.
enum class Scope : std::uint8_t { internet = 1, intranet = 2, loopback = 4, special = 8 };
using Scopes = unsigned;

inline constexpr Scopes every_scope = 15;

constexpr Scopes only(Scope scope) {
    return static_cast<Scopes>(scope);
}

namespace address_blocks {

using Octets = std::span<const std::uint8_t>;

struct Block {
    std::array<std::uint8_t, 16> first;
    std::size_t bits;
    Scope scope = Scope::special;

    [[nodiscard]] bool holds(Octets address) const {
        const std::size_t whole = bits / 8, rest = bits % 8;
        return std::ranges::equal(address.first(whole), Octets(first).first(whole)) &&
               (rest == 0 || (address[whole] ^ first.at(whole)) >> (8 - rest) == 0);
    }
};

// In both tables the first block that holds an address counts.
inline constexpr auto ipv4_blocks = std::to_array<Block>({
    {{0}, 8},
    {{169, 254}, 16},
    {{192, 0, 0}, 24},
    {{224}, 3},
    {{100, 100, 100, 200}, 32},  // Alibaba's metadata service.
    {{168, 63, 129, 16}, 32},    // Azure's host.
    {{127}, 8, Scope::loopback},
    {{10}, 8, Scope::intranet},
    {{100, 64}, 10, Scope::intranet},
    {{172, 16}, 12, Scope::intranet},
    {{192, 168}, 16, Scope::intranet},
    {{198, 18}, 15, Scope::intranet},
    {{0}, 0, Scope::internet},
});

inline constexpr auto ipv6_blocks = std::to_array<Block>({
    {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, 128, Scope::loopback},
    {{0xfd, 0x00, 0x0e, 0xc2}, 32},  // Amazon's metadata service.
    {{0xfc}, 7, Scope::intranet},
    {{0x20, 0x01, 0, 0}, 32},  // Teredo and 6to4 are tunnels to any IPv4 address.
    {{0x20, 0x02}, 16},
    {{0x20}, 3, Scope::internet},
    {{0}, 0},
});

// These end in the IPv4 address that they lead to: the mapped form, and NAT64's.
inline constexpr auto ipv4_in_ipv6 = std::to_array<Block>({
    {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, 96},
    {{0, 0x64, 0xff, 0x9b}, 96},
});

template <typename Bytes>
Scope scope_of_bytes(const Bytes& bytes) {
    Octets address(reinterpret_cast<const std::uint8_t*>(&bytes), sizeof bytes);
    const auto holds_it = [&address](const Block& block) { return block.holds(address); };
    if (address.size() == 16 && std::ranges::any_of(ipv4_in_ipv6, holds_it)) address = address.last(4);
    const auto blocks = address.size() == 4 ? std::span<const Block>(ipv4_blocks) : ipv6_blocks;
    return std::ranges::find_if(blocks, holds_it)->scope;
}

}  // namespace address_blocks

inline Scope scope_of(const sockaddr_storage& address) {
    if (address.ss_family == AF_INET)
        return address_blocks::scope_of_bytes(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
    if (address.ss_family == AF_INET6)
        return address_blocks::scope_of_bytes(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
    return Scope::special;
}

// For an address in any spelling, and for "localhost". Nothing for a name that has to be looked up.
inline std::optional<Scope> scope_of_host(const std::string& host) {
    const std::string name = host.substr(0, host.find_last_not_of('.') + 1);
    if (name == "localhost" || name.ends_with(".localhost")) return Scope::loopback;
    // This reads "0x7f.1" and "2130706433" too, as resolvers do.
    if (in_addr ipv4{}; ::inet_aton(name.c_str(), &ipv4) == 1) return address_blocks::scope_of_bytes(ipv4);
    if (in6_addr ipv6{}; ::inet_pton(AF_INET6, name.c_str(), &ipv6) == 1)
        return address_blocks::scope_of_bytes(ipv6);
    return std::nullopt;
}

}  // namespace cordon
