// The picture of which labels could reach which sinks.
#pragma once

#include <set>

#include "common/json/json.hpp"
#include "gatewayd/reader/markup.hpp"

namespace cordon::reader {

using LabelNames = std::set<std::string, std::less<>>;

// From "confidential,pii".
[[nodiscard]] LabelNames split_labels(std::string_view list);

// `sinks` are the details of the `sink` rows; `held` are the labels that the run came to hold.
[[nodiscard]] Markup draw_flow(const json::Array& sinks, const LabelNames& held);

}  // namespace cordon::reader
