// One HTTP request from the agent, read by Boost.Beast's parser.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/protocol/wire.hpp"
#include "common/sys/buffer.hpp"

namespace cordon::bridge {

struct Request {
    std::string method, path;                                // The path has no query.
    std::map<std::string, std::string, std::less<>> fields;  // Lower-case names; repeats are joined by ",".
    std::string target;                                      // As it was sent.
    std::optional<std::size_t> length;                       // Of the body, if the head says.
    std::string body;
    bool has_head = false, complete = false, keep_alive = false;
    bool knows_chunks = false;  // HTTP/1.0 does not.

    [[nodiscard]] std::string_view field(std::string_view name) const {
        const auto found = fields.find(name);
        return found != fields.end() ? found->second : std::string_view{};
    }
};

class RequestReader {
public:
    static constexpr std::size_t max_head = 32 << 10;

    explicit RequestReader(std::size_t max_body);
    ~RequestReader();

    // Consumes from `input` up to the end of this request.
    [[nodiscard]] std::optional<wire::Refusal> read(Buffer& input);

    Request request;

private:
    class Parser;
    std::unique_ptr<Parser> parser_;
};

}  // namespace cordon::bridge
