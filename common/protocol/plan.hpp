// The part of the configuration that gatewayd enforces. The inspector checks it and hands it over.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/api.hpp"
#include "common/protocol/control.hpp"
#include "common/protocol/mcp.hpp"
#include "common/protocol/registry.hpp"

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
    void fields(auto& visit) { visit(name, rank); }
};

struct Limits {
    Millis duration{600'000}, call_timeout{60'000}, greeting{20'000}, model_idle{120'000},
        model_total{600'000};
    std::uint64_t memory = 1 << 30, tmp = 256 << 20, processes = 256, calls = 1000;
    std::uint64_t input = 16 << 20, frame = 8 << 20, output = 256 << 20, stderr_bytes = 16 << 20;
    std::optional<std::uint64_t> tokens;
    void fields(auto& visit) {
        visit(duration, call_timeout, greeting, model_idle, model_total, memory, tmp, processes, calls, input,
              frame, output, stderr_bytes, tokens);
    }
};

// Names where a secret is. The guard never reads it.
struct Secret {
    std::string file, variable;
    std::string origin;  // "cordon.toml:12", for errors.
    std::vector<std::string> command;
    std::string folder;  // Where the command starts.
    Millis refresh{};    // How long after one run of the command the next begins.
    bool kept = false;   // In a courier's plan: its value comes from the keeper.
    [[nodiscard]] bool given() const { return !file.empty() || !variable.empty() || !command.empty(); }
    void fields(auto& visit) { visit(file, variable, origin, command, folder, refresh, kept); }
};

struct SecretHeader {
    std::string name, prefix;
    Secret value;
    void fields(auto& visit) { visit(name, prefix, value); }
};

// What the operator has said of a server's OAuth. All but the first two may be empty.
struct OAuth {
    std::string server;  // Its name.
    std::string config;  // The file that names it.
    std::string client_id, redirect_uri;
    Secret client_secret;
    std::vector<std::string> scopes;
    void fields(auto& visit) { visit(server, config, client_id, redirect_uri, client_secret, scopes); }
};

struct Endpoint {
    std::string url, proxy, ca_file;
    std::vector<SecretHeader> headers;
    std::optional<OAuth> oauth;
    Registry registry = Registry::none;  // For an HTTP sink with `packages`.
    void fields(auto& visit) { visit(url, proxy, ca_file, oauth, registry, headers); }
};

enum class Era : std::uint8_t { detect, legacy, modern };

struct Server {
    std::string name;
    std::optional<Endpoint> endpoint;  // Without one it speaks on its stdio.
    Era era = Era::detect;
    std::string sha256;                     // Of the bytes that run; empty if unmeasured.
    std::string instructions;               // The pinned digest of its instructions, if any.
    bool show_stderr = false;               // Through the [stderr] sink.
    std::vector<std::string> destinations;  // "host:port", for a server with a scoped network.
    bool elicitation = true;                // It may put questions to the agent.

    void fields(auto& visit) {
        visit(name, endpoint, era, sha256, instructions, show_stderr, destinations, elicitation);
    }
};

enum class Approval : std::uint8_t { never, if_untrusted, always };

// The names of a JSON pointer. "*" is any member.
using Pointer = std::vector<std::string>;

// What the agent sees of a sink's responses. The rest becomes handles.
struct Hiding {
    std::vector<Pointer> show, hide;
    LabelSet show_label = 0;  // What the visible part adds to the run. No higher than the sink's label.

    void fields(auto& visit) { visit(show, hide, show_label); }
};

// What every way out has.
struct SinkPlan {
    std::string alias, name;
    std::string section;  // Of the configuration, such as "tools". Empty for a built-in sink.
    LabelSet ceiling = 0;
    // What a person may release to it, one request at a time. Nothing, unless above_ceiling = "ask".
    LabelSet asked_ceiling = 0;
    LabelSet label = 0;  // What its responses add.
    // Tools, models and HTTP sinks are callable: they answer, and `cordon policy` can withdraw them.
    bool callable = false;
    bool trusted = false;  // Its responses hold no stranger's instructions.
    Approval approval = Approval::never;
    std::vector<std::string> sums;       // Arguments that Cedar's context.totals adds up.
    std::vector<std::string> addresses;  // Arguments that hold mail addresses, for context.addresses.
    std::optional<Millis> timeout;       // From the call's arrival, without the time that an approver takes.
    std::string compliance_domain = "external";
    bool requires_baa = false;
    bool reads_handles = false;      // To a model or a file, a handle is only text.
    std::vector<std::string> takes;  // Arguments that may hold handles with nobody asked.
    std::optional<Hiding> hiding;

    // "tools.send", as the configuration has it.
    [[nodiscard]] std::string table() const { return section.empty() ? alias : section + '.' + alias; }

    [[nodiscard]] bool may_get_handles() const {
        return reads_handles && (!takes.empty() || approval != Approval::never);
    }

    // Whether it is one of the agent's own calls, which the report counts.
    [[nodiscard]] bool counted() const { return callable || alias == "result"; }

    void fields(auto& visit) {
        visit(alias, name, section, ceiling, asked_ceiling, label, callable, trusted, approval, sums,
              addresses, timeout, compliance_domain, requires_baa, reads_handles, takes, hiding);
    }
};

// A sink that an MCP server serves: a tool, or else a prompt or some resources, which are judged as one is.
struct Tool {
    SinkPlan sink;
    std::size_t server = 0;
    std::string definition;  // The pinned digest, if any.
    mcp::Offer offer = mcp::Offer::tool;
    std::vector<std::string> allow;  // For resources: patterns of URIs.

    void fields(auto& visit) { visit(sink, server, definition, offer, allow); }
};

struct Model {
    SinkPlan sink;
    Api api{};
    Endpoint endpoint;
    std::vector<std::string> allow, features, extra_fields;
    std::string query;  // Follows the path of each request, without its "?".
    std::string fixed;  // A JSON object: the fields that the operator sets in each request.
    void fields(auto& visit) { visit(sink, api, endpoint, allow, features, extra_fields, query, fixed); }
};

struct HttpSink {
    SinkPlan sink;
    Endpoint endpoint;
    std::vector<std::string> allow;         // "METHOD /path".
    std::vector<std::string> pass_headers;  // In lower case.

    void fields(auto& visit) { visit(sink, endpoint, allow, pass_headers); }
};

// The sandbox's own servers, as the operator's browser sees them.
struct Ports {
    SinkPlan sink;
    std::vector<std::uint16_t> forward;

    void fields(auto& visit) { visit(sink, forward); }
};

// The tool that puts a question about hidden values to a model.
struct Ask {
    SinkPlan sink;
    std::size_t model = 0;
    std::string model_name;
    std::uint64_t bits = 0;  // How much of its choices a run may see.

    void fields(auto& visit) { visit(sink, model, model_name, bits); }
};

struct Approvals {
    LabelSet ceiling = 0;
    Millis timeout{300'000};

    void fields(auto& visit) { visit(ceiling, timeout); }
};

struct Transcript {
    LabelSet ceiling = 0;
    std::string recipient;  // The auditor's public key, as raw bytes.

    void fields(auto& visit) { visit(ceiling, recipient); }
};

// One value of Cedar's context.params.
struct Parameter {
    std::string name, value;

    void fields(auto& visit) { visit(name, value); }
};

// The guard's part of the organisation's baseline. The inspector has applied the rest.
struct BaselinePlan {
    // As text, so that the rules in force are the bytes whose owner was checked and whose digest is reported.
    struct PolicyFile {
        std::string path, text;
        void fields(auto& visit) { visit(path, text); }
    };
    std::vector<PolicyFile> policy;
    std::optional<gid_t> approvers;

    void fields(auto& visit) { visit(policy, approvers); }
};

enum class Protocol : std::uint8_t { frames, text, terminal };

struct Plan {
    std::string run;
    bool rehearsal = false;  // For `check` and `pin`: greet, describe what was found, admit nothing.
    Protocol protocol = Protocol::frames;
    bool stream_result = false;
    bool fsync = false;
    Limits limits;
    std::vector<Label> labels;
    LabelSet input_label = 0, response_ceiling = 0;
    LabelSet resumed_labels = 0;  // Those of the run that this one continues.
    // What the agent starts with that is not trusted, each a fixed word such as "input" or "workspace".
    std::vector<std::string> untrusted_sources;
    std::vector<Server> servers;
    std::vector<Tool> tools;
    std::vector<Model> models;
    std::vector<HttpSink> http;
    std::optional<Ask> ask;
    std::optional<SinkPlan> reveal;
    std::optional<SinkPlan> result, stderr_sink, terminal, workspace, home;
    // What one file of those two sinks' journals may hold. 0 if the agent's layers are on disk themselves.
    std::uint64_t journal_limit = 0;
    std::optional<Ports> ports;
    std::optional<Approvals> approvals;
    std::optional<Transcript> transcript;
    std::optional<std::vector<std::string>> policy_files;
    std::vector<Parameter> parameters;
    std::string workflow_id;
    std::optional<Endpoint> telemetry;
    std::string account;  // Who started the run: Cedar's context.user.
    BaselinePlan baseline;

    void fields(auto& visit) {
        visit(run, rehearsal, protocol, stream_result, fsync, limits, labels, input_label, response_ceiling,
              resumed_labels, untrusted_sources, servers, tools, models, http, ask, reveal, result,
              stderr_sink, terminal, workspace, home, journal_limit, ports, approvals, transcript,
              policy_files, parameters, workflow_id, telemetry, account, baseline);
    }

    // "confidential,pii", in the order of `labels`.
    [[nodiscard]] std::string names(LabelSet set) const;
    [[nodiscard]] std::vector<const Endpoint*> endpoints() const;
    [[nodiscard]] std::vector<const SinkPlan*> sinks() const;
    // `ask` and `reveal`. To the bridge they are the tools that follow the last of `tools`.
    [[nodiscard]] std::vector<const SinkPlan*> own_tools() const;
    // Those that a handle can carry. None if no sink hides.
    [[nodiscard]] LabelSet hidden_labels() const;
    [[nodiscard]] bool hides() const { return hidden_labels() != 0; }
};

[[nodiscard]] std::string pack(Plan plan);
[[nodiscard]] std::optional<Plan> unpack(std::string_view bytes);

}  // namespace cordon
