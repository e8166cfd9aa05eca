// Keeps a model provider from becoming a way out: a request may ask for a completion, and for
// nothing that makes the provider contact someone else or keep state for a later reader.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/api.hpp"

namespace cordon::model {

struct Filtered {
    bool refused = false;
    std::string_view what;  // Why it was refused and which key would allow it. Never request bytes.
    int removed = 0;        // Members and list entries taken out or switched off.
};

// Edits `body` into what may be sent. After a refusal it is half edited and must not be sent.
// `extra_fields` adds top-level fields; it cannot lift the rule of a field that the filter knows.
[[nodiscard]] Filtered filter_request(Api api, json::Value& body, const std::vector<std::string>& features,
                                      const std::vector<std::string>& extra_fields);

// The value to send as `anthropic-beta`. Empty: leave the header out.
[[nodiscard]] std::string filter_anthropic_beta(std::string_view header,
                                                const std::vector<std::string>& features);

}  // namespace cordon::model
