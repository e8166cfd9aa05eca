// A prompt as a sink. Its arguments leave, and its messages come back.
#include <algorithm>

#include "gatewayd/guard/sinks/server_call.hpp"

namespace cordon::gatewayd {
namespace {

using json::Value;

class PromptCall final : public ServerCall {
public:
    using ServerCall::ServerCall;

private:
    // A rule that was written against the definition would miss an argument that the definition lacks.
    [[nodiscard]] std::optional<Refusal> check_arguments(std::string_view arguments) const override {
        const auto given = json::parse(arguments, {.levels = 1, .values = max_values});
        const auto is_defined = [this](const json::Member& argument) {
            return std::ranges::any_of(definition()["arguments"].array(), [&](const Value& each) {
                return each["name"].string() == argument.key;
            });
        };
        if (given && std::ranges::all_of(given->object(), is_defined)) return std::nullopt;
        return Refusal{Reason::unknown_argument};
    }

    [[nodiscard]] mcp::Wording word(std::string_view arguments) const override {
        return mcp::by_name(mcp::Offer::prompt, plan().name, arguments);
    }

    [[nodiscard]] std::expected<std::string, Reason> pass_result(const Ticket& /*ticket*/,
                                                                 Value result) const override {
        // As deep as a `_meta` can be: in a resource, in the content, in a message, in the list.
        auto messages = json::parse(result["messages"].folded(),
                                    {.levels = 4, .longest_string = longest_decoded, .values = max_values});
        if (!messages || !messages->is_array()) return std::unexpected(Reason::upstream_error);
        for (Value& message : *messages->if_array()) {
            message.take("_meta");
            if (Value* const content = message.find("content")) drop_meta(*content);
        }
        Value shown = json::Object{{"messages", std::move(*messages)}};
        if (result["description"].is_string()) shown.set("description", result.take("description"));
        return plain_reply(parts().shape, std::move(shown));
    }
};

}  // namespace

std::unique_ptr<Sink> prompt_call(ServerCall::Parts parts) {
    return std::make_unique<PromptCall>(std::move(parts));
}

}  // namespace cordon::gatewayd
