// Some of a server's resources as a sink. A read has the arguments {uri}. A list is the server's data too, so
// it is a call as well, with {list, cursor?}.
#include <algorithm>
#include <array>

#include "common/sys/pace.hpp"
#include "gatewayd/guard/sinks/server_call.hpp"
#include "gatewayd/mcp/uri.hpp"

namespace cordon::gatewayd {
namespace {

using json::Value;

struct List {
    std::string_view member, method;
};
constexpr std::array lists{List{"resources", "resources/list"},
                           List{"resourceTemplates", "resources/templates/list"}};

const List* list_of(const Value& arguments) {
    const auto* const found = std::ranges::find(lists, arguments["list"].string(), &List::member);
    return found != lists.end() ? found : nullptr;
}

Value read_arguments(std::string_view text) {
    return json::parse(text, {.levels = 1, .values = 8}).value_or(Value());
}

class ResourceCall final : public ServerCall {
public:
    using ServerCall::ServerCall;

private:
    [[nodiscard]] std::optional<Refusal> check_arguments(std::string_view arguments) const override {
        return check_resource_request(parts().plan, parts().index, arguments);
    }

    [[nodiscard]] mcp::Wording word(std::string_view arguments) const override {
        const Value given = read_arguments(arguments);
        if (const List* const list = list_of(given)) {
            const Value& cursor = given["cursor"];
            return {.method = list->method,
                    .members = cursor.is_null() ? "" : R"("cursor":)" + json::dump(cursor)};
        }
        return {.method = info(mcp::Offer::resource).method,
                .name = std::string(given["uri"].string()),
                .members = R"("uri":)" + json::dump(given["uri"])};
    }

    // Many servers have no templates, and say so with this error.
    [[nodiscard]] std::string pass_error(const Ticket& ticket, const Value& error) const override {
        const List* const list = list_of(read_arguments(own_arguments(ticket.request())));
        if (list == nullptr || error["code"].integer() != mcp::method_not_found)
            return ServerCall::pass_error(ticket, error);
        return plain_reply(parts().shape, json::Object{{std::string(list->member), json::Array{}}});
    }

    // Its fixed start is a name too, and must not be one of another sink's.
    [[nodiscard]] bool owns_template(std::string_view text) const {
        return mcp::may_fill(planned().allow, text) &&
               !mcp::may_be_anothers(parts().plan, parts().index, text.substr(0, text.find('{')));
    }

    [[nodiscard]] std::expected<std::string, Reason> pass_result(const Ticket& ticket,
                                                                 Value result) const override {
        const List* const list = list_of(read_arguments(own_arguments(ticket.request())));
        const std::string_view member = list != nullptr ? list->member : "contents";
        auto items = json::parse(result[member].folded(),
                                 {.levels = 2, .longest_string = longest_decoded, .values = max_values});
        if (!items && items.error().fault == json::Fault::too_many_values)
            return std::unexpected(Reason::response_too_large);
        if (!items || !items->is_array()) return std::unexpected(Reason::upstream_error);

        json::Array kept;
        for (Value& item : *items->if_array()) {
            pace();
            // A URI is judged, so it is read however long it is.
            if (Value* const uri = item.find("uri"); uri != nullptr && uri->folded().starts_with('"'))
                *uri = json::parse(uri->folded()).value();
            // Such as a file in a folder that was read. It would arrive without that sink's label.
            if (list == nullptr && mcp::may_be_anothers(parts().plan, parts().index, item["uri"].string()))
                return std::unexpected(Reason::uri_rule);
            const bool is_ours = list == &lists.back()
                                     ? owns_template(item["uriTemplate"].string())
                                     : mcp::sink_of_uri(parts().plan, item["uri"].string()) == parts().index;
            item.take("_meta");
            if (list == nullptr || is_ours) kept.push_back(std::move(item));
        }
        Value shown;
        shown.set(member, std::move(kept));
        if (list != nullptr && result["nextCursor"].is_string())
            shown.set("nextCursor", result.take("nextCursor"));
        return plain_reply(parts().shape, std::move(shown));
    }
};

}  // namespace

std::optional<Refusal> check_resource_request(const Plan& plan, std::size_t sink,
                                              std::string_view arguments) {
    const Value given = read_arguments(arguments);
    const std::size_t count = given.object().size();
    if (list_of(given) != nullptr && count == (given["cursor"].is_string() ? 2 : 1)) return std::nullopt;
    if (!given["uri"].is_string() || count != 1)
        return Refusal{Reason::unknown_argument, "Give either `uri` or `list`."};
    const auto owner = mcp::sink_of_uri(plan, given["uri"].string());
    if (owner == sink) return std::nullopt;
    return Refusal{Reason::uri_rule, std::string(owner ? "The URI is another sink's." : owner.error())};
}

std::unique_ptr<Sink> resource_call(ServerCall::Parts parts) {
    return std::make_unique<ResourceCall>(std::move(parts));
}

}  // namespace cordon::gatewayd
