#include "bridge/loopback/dns.hpp"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <resolv.h>

#include <array>
#include <cstring>

#include "common/json/json.hpp"
#include "common/protocol/addresses.hpp"

namespace cordon::bridge {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view asks_for_ipv4 = "\0\1\0\1"sv;  // Type A, class IN.
// A pointer to the question's name, that type and class, an hour to live, and the length of an address.
constexpr std::string_view record_opening = "\xc0\x0c\0\1\0\1\0\0\x0e\x10\0\4"sv;

// Programs look these up in passing, and mean no other host by them.
bool is_local(std::string_view name) {
    return name.empty() || name == "localhost" || name == "cordon" || name.ends_with(".arpa");
}

}  // namespace

std::optional<DnsAnswer> answer_dns(std::string_view query) {
    HEADER asked{};
    if (query.size() <= sizeof asked) return std::nullopt;
    std::memcpy(&asked, query.data(), sizeof asked);
    if (asked.qr != 0 || asked.opcode != ns_o_query || ntohs(asked.qdcount) != 1) return std::nullopt;

    std::array<char, NS_MAXDNAME> name{};
    const auto* start = reinterpret_cast<const unsigned char*>(query.data());
    const int length =
        ::dn_expand(start, start + query.size(), start + sizeof asked, name.data(), name.size());
    if (length < 0) return std::nullopt;
    const std::size_t question_size = static_cast<std::size_t>(length) + NS_QFIXEDSZ;
    const std::string_view question = query.substr(sizeof asked, question_size);
    if (question.size() != question_size) return std::nullopt;

    const std::string host = json::fold_case(name.data());
    const bool exists = !is_local(host);
    const bool has_address = exists && question.ends_with(asks_for_ipv4);
    HEADER told{};
    told.id = asked.id;
    told.qr = told.aa = told.ra = 1;
    told.rd = asked.rd;
    told.rcode = exists ? ns_r_noerror : ns_r_nxdomain;
    told.qdcount = htons(1);
    told.ancount = htons(has_address ? 1 : 0);
    std::string packet(reinterpret_cast<const char*>(&told), sizeof told);
    packet += question;
    if (has_address)
        packet.append(record_opening)
            .append(addresses::of_every_name.begin(), addresses::of_every_name.end());
    return DnsAnswer{exists ? host : "", packet};
}

}  // namespace cordon::bridge
