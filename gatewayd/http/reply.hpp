// What an agent gets of an HTTP sink's reply: its headers, less those that are withheld, and its content byte
// for byte.
#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gatewayd/http/links.hpp"
#include "gatewayd/http/range.hpp"

namespace cordon::http {

// What the reply depends on, of the request.
struct Asked {
    std::size_t sink = 0;
    bool on_loopback = false;           // And not at the sink's own URL.
    bool has_key = false;               // The sink may have one.
    bool bodiless = false;              // A HEAD.
    std::vector<std::string> left_out;  // Names of headers that may matter, which a read was sent without.
    std::optional<WideRange> range;
};

struct ReplyHead {
    std::uint16_t status = 0;
    std::string headers;         // Whole lines, without a Content-Length unless the request was a HEAD.
    std::optional<Slice> slice;  // If the size of the content is known.
};

// The value of the reply's header of this lower-case name, or "".
using HeaderOf = std::function<std::string(std::string_view name)>;

// The error is fixed text.
[[nodiscard]] std::expected<ReplyHead, std::string_view> reply_head(const Asked& asked, std::uint16_t status,
                                                                    const std::set<std::string>& names,
                                                                    const HeaderOf& header, Links& links);

}  // namespace cordon::http
