#include "bridge/loopback/request.hpp"

#include "common/http/feeding.hpp"
#include "common/json/json.hpp"

namespace cordon::bridge {

namespace http = boost::beast::http;

class RequestReader::Parser : public Feeding<http::basic_parser<true>> {
    using Text = boost::beast::string_view;
    using Error = boost::beast::error_code;

public:
    explicit Parser(Request& request) : request_(request) {}

private:
    void on_request_impl(http::verb, Text method, Text target, int version, Error&) override {
        request_.knows_chunks = version >= 11;
        request_.method = method;
        request_.target = target;
        request_.path = target.substr(0, target.find('?'));
    }
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(http::field, Text, Text, Error&) override {}
#endif
    void on_field_impl(http::field, Text name, Text value, Error&) override {
        if (request_.has_head) return;  // A trailer.
        const auto [entry, fresh] = request_.fields.try_emplace(json::fold_case(name));
        entry->second.append(fresh ? "" : ",").append(value);
    }
    void on_header_impl(Error& error) override {
        // Exactly one way to tell where the body ends.
        const bool coded = request_.fields.contains("transfer-encoding");
        if (request_.field("content-length").contains(',') ||
            (coded && (request_.fields.contains("content-length") ||
                       json::fold_case(request_.field("transfer-encoding")) != "chunked"))) {
            error = http::error::bad_transfer_encoding;
        }
        request_.has_head = true;
    }
    std::size_t on_body_impl(Text body, Error&) override {
        request_.body.append(body);
        return body.size();
    }
    std::size_t on_chunk_body_impl(std::uint64_t, Text body, Error& error) override {
        return on_body_impl(body, error);
    }
    void on_finish_impl(Error&) override { request_.complete = true; }
    void on_response_impl(int, Text, int, Error&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>& length, Error&) override {
        if (length) request_.length = *length;
    }
    void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}

    Request& request_;
};

RequestReader::RequestReader(std::size_t max_body) : parser_(std::make_unique<Parser>(request)) {
    parser_->header_limit(max_head);
    parser_->body_limit(max_body);
}

RequestReader::~RequestReader() = default;

std::optional<wire::Refusal> RequestReader::read(Buffer& input) {
    while (!input.empty() && !request.complete) {
        boost::beast::error_code error;
        input.consume(parser_->feed(input.view(), error));
        // Beast sets no limit on a chunk's header or on trailers.
        if (error == http::error::need_more && input.size() <= max_head) return std::nullopt;
        if (error == http::error::need_more || error == http::error::header_limit ||
            error == http::error::body_limit) {
            return wire::Refusal::too_large;
        }
        if (error) return wire::Refusal::bad_http;
    }
    request.keep_alive = request.complete && parser_->keep_alive();
    return std::nullopt;
}

}  // namespace cordon::bridge
