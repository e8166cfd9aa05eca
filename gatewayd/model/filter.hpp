// Keeps a model provider from becoming a way out: a request may ask for a completion, and for
// nothing that makes the provider contact someone else or keep state for a later reader.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/json/outline.hpp"
#include "common/protocol/model_routes.hpp"
#include "common/protocol/plan.hpp"

namespace cordon::model {

// A name is spelt as `fields` would have it: "messages.note" for a member, and "tools:new" for a type.
// Whatever no table lists was chosen by the agent, and so is payload.
struct Removals {
    static constexpr std::size_t most_names = 32;

    // Both count one more removal.
    void add_known(std::string name);
    void add_unknown(std::string_view name);

    std::size_t count = 0;
    std::set<std::string> known, unknown;
};

struct Objection {
    std::string_view why;  // Fixed text, which says what would allow it.
    std::string name;      // Payload.
};

struct Filtered {
    std::optional<Objection> refusal;
    std::string body;          // What may be sent. Each value that stays is as the agent wrote it.
    bool hides_usage = false;  // Cordon asked the stream for token counts, and the agent did not.
    Removals removed;
};

struct Occasion {
    Dialect dialect{};
    Purpose purpose{};
    std::string_view named_in_path;  // The model, if the path names it.
};

// Applies the dialect's table and the model's `features`, `fields` and `fixed`. No entry of `fields` lifts a
// rule that asks for a feature.
[[nodiscard]] Filtered filter_request(const Model& model, const Occasion& occasion, json::Node request);

// From the agent's "name: value" lines, the headers to send.
[[nodiscard]] json::Object filter_headers(const Model& model, std::string_view lines, Removals& removed);

// Whether the configuration gives this header, whose name is in lower case.
[[nodiscard]] bool operator_sets(const Model& model, std::string_view header);
[[nodiscard]] bool is_in_fields(const Model& model, std::string_view name);

}  // namespace cordon::model
