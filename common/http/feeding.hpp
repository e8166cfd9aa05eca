// How bytes are given to any of Boost.Beast's parsers.
#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <string_view>

namespace cordon {

template <class Parser>
class Feeding : public Parser {
public:
    // Returns how many bytes were used. The caller keeps the rest, and gives them again.
    std::size_t feed(std::string_view bytes, boost::beast::error_code& error) {
        // Beast 1.81 aborts the process if an empty chunked body reaches it in pieces.
        constexpr std::string_view empty_body = "0\r\n\r\n";
        const bool in_body = this->is_header_done();
        const bool at_first_chunk = in_body && this->chunked() && !body_begun_;
        if (at_first_chunk && bytes.starts_with('0') && bytes.size() < empty_body.size()) {
            error = boost::beast::http::error::need_more;
            return 0;
        }
        const std::size_t used = this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
        if (in_body && used > 0) body_begun_ = true;
        return used;
    }

private:
    bool body_begun_ = false;
};

}  // namespace cordon
