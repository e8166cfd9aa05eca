// A row as `cordon audit show --json` prints it, and its names in the terms of another plan.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"
#include "gatewayd/guard/hidden/carried.hpp"

namespace cordon::gatewayd {

[[nodiscard]] inline std::int64_t call_of(const json::Value& row) {
    return row["call"].integer().value_or(0);
}

// Of a row that says how the run was set up.
[[nodiscard]] inline json::Value detail_of(const json::Value& row) {
    return json::parse(row["detail"].string()).value_or(json::Value());
}

// The entry of `allow` that an intent names, with whatever a model's row adds after it.
[[nodiscard]] inline std::optional<std::string_view> allowed_by(const json::Value& row) {
    constexpr std::string_view mark = "allow:";
    const std::string_view detail = row["detail"].string();
    if (!detail.starts_with(mark)) return std::nullopt;
    const std::size_t added = detail.ends_with(hidden::audit_mark) ? detail.rfind("; ") : detail.npos;
    return detail.substr(0, added).substr(mark.size());
}

// From "pii,confidential". A name that the plan lacks is left out.
[[nodiscard]] inline LabelSet labels_named(const Plan& plan, std::string_view names) {
    const std::string list = ',' + std::string(names) + ',';
    LabelSet labels = 0;
    for (std::size_t i = 0; i < plan.labels.size(); ++i) {
        if (list.contains(',' + plan.labels[i].name + ',')) labels |= LabelSet{1} << i;
    }
    return labels;
}

[[nodiscard]] inline const SinkPlan* sink_named(const Plan& plan, std::string_view alias) {
    for (const SinkPlan* sink : plan.sinks()) {
        if (sink->alias == alias) return sink;
    }
    return nullptr;
}

[[nodiscard]] inline const HttpSink* http_sink_of(const Plan& plan, const SinkPlan& sink) {
    for (const HttpSink& each : plan.http) {
        if (&each.sink == &sink) return &each;
    }
    return nullptr;
}

}  // namespace cordon::gatewayd
