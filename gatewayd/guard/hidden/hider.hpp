// The way back: of one response, only what `show` lists stays. The rest becomes handles.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gatewayd/guard/hidden/handles.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd::hidden {

// The member that stands for those of an object that neither list names.
inline constexpr std::string_view rest_key = "_hidden";

class Hider {
public:
    // Null if the agent gets the response as it is.
    [[nodiscard]] static std::unique_ptr<Hider> for_call(const Plan& plan, Handles& handles,
                                                         const SinkPlan& sink, const Request& request);
    Hider(Handles& handles, const SinkPlan& sink, const Request& request, std::size_t largest);

    // Each gives what the agent may see in place of its argument.
    [[nodiscard]] json::Value tool_result(json::Value result);
    [[nodiscard]] Response http_reply(const Response& reply);
    [[nodiscard]] std::string whole(json::Value value);
    // For an answer that holds nothing of what was hidden, or has been paid for.
    void exempt() { applied_ = true; }

    // Why this answer may not leave. It stops a sink that did not apply the hider.
    [[nodiscard]] std::optional<Reason> fault(const Response& response) const;
    // What the visible part adds to the run.
    [[nodiscard]] LabelSet shown_labels() const;
    // A response is hidden in one piece, so it can be no larger than this.
    [[nodiscard]] std::size_t largest() const { return largest_; }

private:
    // What is left of each pointer that leads to or through a value.
    struct Place {
        std::vector<std::span<const std::string>> show, hide;
        bool shown = false;  // By a pointer that has ended, here or above.
        bool hidden = false;

        [[nodiscard]] Place below(std::string_view name) const;
        [[nodiscard]] bool leads_on() const { return !show.empty() || !hide.empty(); }
        [[nodiscard]] bool names(std::string_view key) const;
    };

    [[nodiscard]] Place root() const;
    [[nodiscard]] static bool fits(const json::Value& value, const Place& place);
    // False, with nothing changed, if the value is to be hidden whole.
    [[nodiscard]] bool filter_document(json::Value& value);
    void filter(json::Value& value, const Place& place);
    void filter_members(json::Object& members, const Place& place);
    void filter_items(json::Array& items, const Place& place);
    [[nodiscard]] bool may_be_echo(std::string_view text) const;

    Handles& handles_;
    const Hiding& hiding_;
    std::shared_ptr<const Origin> origin_;
    LabelSet carried_labels_;
    bool carries_;
    std::set<std::string, std::less<>> words_sent_;
    std::size_t largest_;
    bool applied_ = false, overflowed_ = false;
};

}  // namespace cordon::gatewayd::hidden
