// One MCP request that needs the guard, from its first call to its answer. It may take several calls: one for
// each sink of a list, and one for each form that an older client fills in.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "bridge/gateway.hpp"
#include "bridge/loopback/mcp_endpoint.hpp"
#include "bridge/loopback/mcp_wrapping.hpp"

namespace cordon::bridge {

// What outlasts one request.
struct McpMemory {
    Wrapping wrapping;
    // An older client answers a question on another connection, under the question's id.
    std::map<std::string, std::function<void(json::Value)>, std::less<>> questions;
    std::uint64_t last_question = 0;

    // False if no question waits under that id.
    [[nodiscard]] bool take_answer(std::string_view id, json::Value answer);
};

class McpExchange : public std::enable_shared_from_this<McpExchange> {
public:
    struct Writer {
        // An answer in JSON: header lines, and the body in three parts.
        std::function<void(std::string_view, std::string_view, std::string_view, std::string_view)> whole;
        // One event of a stream, and whether it is the last.
        std::function<void(std::string_view, bool)> event;
    };

    McpExchange(Gateway& gateway, McpMemory& memory, McpAnswer asked, Writer writer);

    void start();
    // Nothing is written after this.
    void cancel();

private:
    using Hearer = void (McpExchange::*)(std::string_view);

    void send(wire::Kind kind, std::uint16_t detail, std::string_view body, Hearer hear);
    void hear_part(std::string_view part);

    void call();
    void hear_call(std::string_view message);
    void write_progress(std::string_view message);
    void write_error(std::string_view message);
    void ask_next_question();

    void begin_gathering();
    void gather(std::string_view cursor);
    void hear_page(std::string_view message);
    void end_gathering(std::string_view cursor);

    void tell(const json::Value& message);
    void finish(std::string_view before, std::string_view body = {}, std::string_view after = {});

    Gateway& gateway_;
    McpMemory& memory_;
    McpAnswer asked_;
    Writer writer_;
    std::uint32_t call_ = 0;
    bool streaming_ = false, ended_ = false;

    json::Object questions_;  // Those still to be put to an older client.
    std::string question_id_;
    int rounds_ = 0;

    std::size_t sink_ = 0;  // The one whose list is being gathered.
    std::string items_, failure_;
    bool listed_ = false;
};

}  // namespace cordon::bridge
