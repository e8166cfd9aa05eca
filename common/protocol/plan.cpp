#include "common/protocol/plan.hpp"

#include <cstring>
#include <limits>
#include <utility>

namespace cordon {
namespace {

// Walks a value member by member, writing to `bytes` or reading from it. Both ends are one build.
template <bool reading>
struct Archive {
    std::string bytes;
    std::size_t at = 0;
    bool good = true;

    void raw(void* data, std::size_t size) {
        if constexpr (reading) {
            good = good && size <= bytes.size() - at;
            if (good) std::memcpy(data, &bytes[std::exchange(at, at + size)], size);
        } else {
            bytes.append(static_cast<const char*>(data), size);
        }
    }

    // Not every byte is a valid bool or enumerator.
    template <typename T>
    void choice(T& value, std::size_t count) {
        auto byte = static_cast<std::uint8_t>(value);
        raw(&byte, 1);
        good = good && byte < count;
        if (good) value = static_cast<T>(byte);
    }
    void operator()(auto&... members) { (walk(members), ...); }

    void walk(bool& value) { choice(value, 2); }
    void walk(Api& value) { choice(value, apis.size()); }
    void walk(Approval& value) { choice(value, std::to_underlying(Approval::always) + 1); }
    void walk(Protocol& value) { choice(value, std::to_underlying(Protocol::terminal) + 1); }
    void walk(Registry& value) { choice(value, registry_words.size()); }
    void walk(mcp::Offer& value) { choice(value, mcp::offers.size()); }
    void walk(Era& value) { choice(value, std::to_underlying(Era::modern) + 1); }

    template <typename T>
    void walk(T& value) {
        if constexpr (requires { value.fields(*this); }) {
            value.fields(*this);
        } else if constexpr (requires { value.has_value(); }) {
            bool present = value.has_value();
            walk(present);
            if (present && reading) value.emplace();
            if (present) walk(*value);
        } else if constexpr (requires { value.resize(0); }) {
            std::size_t size = value.size();
            walk(size);
            good = good && (!reading || size <= bytes.size() - at);
            if (good) value.resize(size);
            for (auto& item : value) walk(item);
        } else {
            raw(&value, sizeof value);
        }
    }
};

}  // namespace

std::string Plan::names(LabelSet set) const {
    std::string list;
    for (std::size_t i = 0; i < labels.size(); ++i) {
        if ((set >> i & 1) != 0) list.append(list.empty() ? "" : ",").append(labels[i].name);
    }
    return list;
}

std::vector<const Endpoint*> Plan::endpoints() const {
    std::vector<const Endpoint*> all;
    for (const Server& server : servers) {
        if (server.endpoint) all.push_back(&*server.endpoint);
    }
    for (const Model& model : models) all.push_back(&model.endpoint);
    for (const HttpSink& sink : http) all.push_back(&sink.endpoint);
    if (telemetry) all.push_back(&*telemetry);
    return all;
}

std::vector<const SinkPlan*> Plan::sinks() const {
    std::vector<const SinkPlan*> all;
    all.reserve(tools.size() + models.size() + http.size());
    for (const Tool& tool : tools) all.push_back(&tool.sink);
    for (const Model& model : models) all.push_back(&model.sink);
    for (const HttpSink& each : http) all.push_back(&each.sink);
    for (const SinkPlan* own : own_tools()) all.push_back(own);
    for (const std::optional<SinkPlan>* sink : {&result, &stderr_sink, &terminal, &workspace, &home}) {
        if (*sink) all.push_back(&**sink);
    }
    if (ports) all.push_back(&ports->sink);
    return all;
}

std::vector<const SinkPlan*> Plan::own_tools() const {
    std::vector<const SinkPlan*> own;
    if (ask) own.push_back(&ask->sink);
    if (reveal) own.push_back(&*reveal);
    return own;
}

// A response to a call with hidden values is hidden too, and adds its own sink's label.
LabelSet Plan::hidden_labels() const {
    LabelSet first = 0;
    LabelSet later = 0;
    for (const SinkPlan* sink : sinks()) {
        if (sink->hiding) first |= sink->label;
        if (sink->may_get_handles()) later |= sink->label;
    }
    return first == 0 ? 0 : first | later;
}

std::string pack(Plan plan) {
    Archive<false> writer{.bytes = CORDON_VERSION};
    writer.walk(plan);
    return writer.bytes;
}

std::optional<Plan> unpack(std::string_view bytes) {
    constexpr std::string_view version = CORDON_VERSION;
    Archive<true> reader{
        .bytes = std::string(bytes), .at = version.size(), .good = bytes.starts_with(version)};
    Plan plan;
    reader.walk(plan);
    if (!reader.good || reader.at != bytes.size() ||
        plan.labels.size() > std::numeric_limits<LabelSet>::digits)
        return std::nullopt;
    return plan;
}

}  // namespace cordon
