#include "gatewayd/courier/response.hpp"

#include <boost/version.hpp>
#include <limits>

#include "common/http/feeding.hpp"
#include "gatewayd/courier/messages.hpp"

namespace cordon::courier {

namespace http = boost::beast::http;

class ResponseReader::Parser : public Feeding<http::basic_parser<false>> {
    using Text = boost::beast::string_view;
    using Error = boost::beast::error_code;

public:
    Parser(bool bodiless, const Listener& listener) : listener_(listener) {
        header_limit(max_head);
        body_limit(std::numeric_limits<std::uint64_t>::max());
        skip(bodiless);
    }

    [[nodiscard]] bool interim() const { return head_.status < 200; }

private:
    void on_response_impl(int status, Text, int, Error& error) override {
        // No request asks for another protocol.
        if (status < 100 || status == 101) error = http::error::bad_status;
        head_.status = status;
    }
    void on_field_impl(http::field, Text name, Text value, Error&) override {
        if (!told_) head_.fields.push_back({std::string(name), std::string(value)});  // Else a trailer.
    }
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(http::field, Text, Text, Error&) override {}
#endif
    void on_header_impl(Error&) override {
        told_ = true;
        if (!interim()) listener_.head(head_);
    }
    std::size_t on_body_impl(Text body, Error&) override {
        listener_.content({body.data(), body.size()});
        return body.size();
    }
    std::size_t on_chunk_body_impl(std::uint64_t, Text body, Error& error) override {
        return on_body_impl(body, error);
    }
    void on_request_impl(http::verb, Text, Text, int, Error&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
    void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
    void on_finish_impl(Error&) override {}

    const Listener& listener_;
    Head head_;
    bool told_ = false;
};

ResponseReader::ResponseReader(bool bodiless, Listener listener)
    : bodiless_(bodiless),
      listener_(std::move(listener)),
      parser_(std::make_unique<Parser>(bodiless_, listener_)) {}

ResponseReader::~ResponseReader() = default;

bool ResponseReader::read(Buffer& input) {
    while (!input.empty() && !complete()) {
        boost::beast::error_code error;
        input.consume(parser_->feed(input.view(), error));
        // Beast sets no limit on a chunk's header or on trailers.
        if (error == http::error::need_more) return input.size() <= max_head;
        if (error) return false;
        if (complete() && parser_->interim()) parser_ = std::make_unique<Parser>(bodiless_, listener_);
    }
    return true;
}

void ResponseReader::read_end() {
    boost::beast::error_code error;
    if (parser_->is_header_done() && parser_->need_eof()) parser_->put_eof(error);
}

bool ResponseReader::complete() const {
    return parser_->is_done();
}

bool ResponseReader::keep_alive() const {
    return complete() && parser_->keep_alive();
}

}  // namespace cordon::courier
