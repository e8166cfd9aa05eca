// A scoped server's network holds a listener for each destination, and no other.
#include <arpa/inet.h>
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/sys/fd.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {
namespace {

constexpr std::string_view listening_state = "0A";

// The kernel prints an address as 32-bit words in its own byte order, then ":" and the port, all in hex.
Address read_socket_address(std::string_view text) {
    const std::string_view digits = text.substr(0, text.find(':'));
    std::array<std::uint32_t, 4> words{};
    for (std::size_t i = 0; i < words.size() && 8 * i < digits.size(); ++i)
        words.at(i) = static_cast<std::uint32_t>(proc::number(digits.substr(8 * i, 8), 16).value_or(0));
    std::array<char, INET6_ADDRSTRLEN> host{};
    ::inet_ntop(digits.size() == 8 ? AF_INET : AF_INET6, words.data(), host.data(), host.size());
    const auto port = proc::number(text.substr(text.find(':') + 1), 16);
    return {host.data(), static_cast<std::uint16_t>(port.value_or(0))};
}

}  // namespace

std::string observe_listeners(pid_t pid) {
    const std::string base = "/proc/" + std::to_string(pid) + "/net/";
    return kernel_text(base + "tcp") + kernel_text(base + "tcp6");
}

std::string verify_listeners(std::string_view table, std::vector<Address> wanted) {
    if (table.empty()) return "listeners: they are unreadable";
    for (const std::string_view line : proc::split(table, "\n")) {
        const auto words = proc::split(line, " ");
        if (words.size() < 4 || words[3] != listening_state) continue;
        const Address found = read_socket_address(words[1]);
        if (std::erase(wanted, found) == 0) return "listeners: " + found.text() + " is not expected";
    }
    return wanted.empty() ? "" : "listeners: " + wanted.front().text() + " is missing";
}

}  // namespace cordon::inspector
