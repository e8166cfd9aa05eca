// Keeps a model provider from becoming a way out: a request may ask for a completion, and for
// nothing that makes the provider contact someone else or keep state for a later reader.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/model_routes.hpp"

namespace cordon::model {

struct Filtered {
    bool refused = false;
    std::string_view what;  // Why it was refused and which key would allow it. Never request bytes.
    int removed = 0;        // Members and list entries taken out or switched off.
};

// Edits `body` into what may be sent. After a refusal it is half edited and must not be sent.
// `extra_fields` names more members that pass, such as "messages.tool_calls.note". It cannot lift the rule
// of a member that the API itself defines.
[[nodiscard]] Filtered filter_request(Dialect api, json::Value& body,
                                      const std::vector<std::string>& features,
                                      const std::vector<std::string>& extra_fields,
                                      Purpose purpose = Purpose::completion);

// Sets the operator's values, merging objects. Gives the number of the agent's values that this replaced.
int fix_fields(json::Value& body, const json::Value& fixed);

// The value to send as `anthropic-beta`. Empty: leave the header out.
[[nodiscard]] std::string filter_anthropic_beta(std::string_view header,
                                                const std::vector<std::string>& features);

}  // namespace cordon::model
