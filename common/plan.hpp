// The part of the configuration that gatewayd enforces. The inspector checks it and hands it over.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/api.hpp"
#include "common/control.hpp"

namespace cordon {

// Bit i stands for Plan::labels[i]. A ceiling is the set of labels that it admits.
using LabelSet = std::uint64_t;

constexpr bool admits(LabelSet ceiling, LabelSet labels) {
    return (labels & ~ceiling) == 0;
}

// `fields` lists a type's members once, for both directions of the hand-over.

struct Label {
    std::string name;
    std::int64_t rank;
    auto fields() { return std::tie(name, rank); }
};

struct Limits {
    Millis duration{600'000}, call_timeout{60'000}, greeting{20'000}, model_idle{120'000},
        model_total{600'000};
    std::uint64_t memory = 1 << 30, tmp = 256 << 20, processes = 256, calls = 1000;
    std::uint64_t input = 16 << 20, frame = 8 << 20, output = 256 << 20, errors = 16 << 20;
    std::optional<std::uint64_t> tokens;
    auto fields() {
        return std::tie(duration, call_timeout, greeting, model_idle, model_total, memory, tmp, processes,
                        calls, input, frame, output, errors, tokens);
    }
};

// Names where a secret is. Only gatewayd reads it.
struct Secret {
    std::string file, variable;
    std::string origin;  // "cordon.toml:12", for errors.
    [[nodiscard]] bool given() const { return !file.empty() || !variable.empty(); }
    auto fields() { return std::tie(file, variable, origin); }
};

struct SecretHeader {
    std::string name, prefix;
    Secret value;
    auto fields() { return std::tie(name, prefix, value); }
};

struct Endpoint {
    std::string url, proxy, ca_file;
    std::vector<SecretHeader> headers;
    auto fields() { return std::tie(url, proxy, ca_file, headers); }
};

enum class Era : std::uint8_t { detect, legacy, modern };

struct Server {
    std::string name;
    std::optional<Endpoint> endpoint;  // Without one it speaks on its stdio.
    Era era = Era::detect;
    std::string sha256;  // Of the bytes that run; empty if unmeasured.
    auto fields() { return std::tie(name, endpoint, era, sha256); }
};

// What every way out has.
struct Sink {
    std::string alias, name;
    LabelSet ceiling = 0;
    LabelSet label = 0;  // What its responses add. Only the result and stderr, which have none, leave it 0.
    std::string compliance_domain = "external";
    bool requires_baa = false;
    auto fields() { return std::tie(alias, name, ceiling, label, compliance_domain, requires_baa); }
};

struct Tool {
    Sink sink;
    std::size_t server = 0;
    std::string definition;  // The pinned digest, if any.
    auto fields() { return std::tie(sink, server, definition); }
};

struct Model {
    Sink sink;
    Api api{};
    Endpoint endpoint;
    std::vector<std::string> allow, features, extra_fields;
    auto fields() { return std::tie(sink, api, endpoint, allow, features, extra_fields); }
};

struct Plan {
    std::string run;
    bool rehearsal = false;  // For `check` and `pin`: greet, describe what was found, admit nothing.
    bool text = false;
    bool fsync = false;
    Limits limits;
    std::vector<Label> labels;
    LabelSet input_label = 0, response_ceiling = 0;
    std::vector<Server> servers;
    std::vector<Tool> tools;
    std::vector<Model> models;
    std::optional<Sink> result, errors;
    std::optional<std::vector<std::string>> policy_files;
    std::string workflow_id;
    std::optional<Endpoint> telemetry;
    auto fields() {
        return std::tie(run, rehearsal, text, fsync, limits, labels, input_label, response_ceiling, servers,
                        tools, models, result, errors, policy_files, workflow_id, telemetry);
    }

    // "confidential,pii", in the order of `labels`.
    [[nodiscard]] std::string names(LabelSet set) const;
    [[nodiscard]] std::vector<const Endpoint*> endpoints() const;
    [[nodiscard]] std::vector<const Sink*> sinks() const;
};

[[nodiscard]] std::string pack(Plan plan);
[[nodiscard]] std::optional<Plan> unpack(std::string_view bytes);

}  // namespace cordon
