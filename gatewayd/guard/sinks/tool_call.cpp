// A tool as a sink. Its failures are results, so that a model reads them and can correct its call.
#include "common/sys/mutation.hpp"
#include "gatewayd/guard/hidden/hider.hpp"
#include "gatewayd/guard/sinks/server_call.hpp"
#include "gatewayd/mcp/closed_schema.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {
namespace {

class ToolCall final : public ServerCall {
public:
    using ServerCall::ServerCall;

private:
    [[nodiscard]] std::optional<Refusal> check_arguments(std::string_view arguments) const override {
        if (mcp::keeps_within(definition()["inputSchema"], arguments) || MUTATED(closed_schema))
            return std::nullopt;
        return Refusal{Reason::unknown_argument};
    }

    [[nodiscard]] mcp::Wording word(std::string_view arguments) const override {
        mcp::Wording wording = mcp::by_name(mcp::Offer::tool, plan().name, arguments);
        if (!parts().client.mirrors()) return wording;
        const json::Value schema = mcp::mirrored_part(definition()["inputSchema"]);
        if (schema.is_object())
            mcp::mirror_arguments(schema, json::parse(arguments).value(), wording.headers);
        return wording;
    }

    [[nodiscard]] std::expected<std::string, Reason> pass_result(const Ticket& ticket,
                                                                 json::Value result) const override {
        hidden::Hider* const hider = ticket.hider();
        if (json::Value* const content = result.find("content");
            content != nullptr && !content->folded().empty()) {
            // As deep as a `_meta` can be: in a resource, in a part, in the list.
            json::Reading how{.levels = 3, .values = max_values};
            if (hider == nullptr) how.longest_string = longest_decoded;
            auto items = json::parse(content->folded(), how);
            if (!items) return std::unexpected(Reason::response_too_large);
            *content = std::move(*items);
        }
        if (hider != nullptr) result = hider->tool_result(std::move(result));
        return result_reply(parts().shape, std::move(result));
    }

    [[nodiscard]] std::string pass_error(const Ticket& ticket, const json::Value& error) const override {
        hidden::Hider* const hider = ticket.hider();
        return error_reply(parts().shape,
                           hider != nullptr ? json::Object{{"message", hider->whole(error)}} : error);
    }

    [[nodiscard]] std::string word_refusal(const Refusal& why) const override {
        return refusal_reply(parts().shape, why);
    }
};

}  // namespace

std::unique_ptr<Sink> tool_call(ServerCall::Parts parts) {
    return std::make_unique<ToolCall>(std::move(parts));
}

}  // namespace cordon::gatewayd
