// Answers the sandbox's DNS questions. Every name has the same address on its loopback, and no question
// leaves.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::bridge {

struct DnsAnswer {
    std::string host;  // In lower case. Empty if the question is about the sandbox itself, or an address.
    std::string packet;
};

// Nothing if the packet is not a query with one question.
[[nodiscard]] std::optional<DnsAnswer> answer_dns(std::string_view query);

}  // namespace cordon::bridge
