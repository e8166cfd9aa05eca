// Why a call did not go through. The agent and the audit get the same fixed word.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace cordon::gatewayd {

enum class Reason : std::uint8_t {
    policy,
    tool_closed,
    unknown_argument,
    unknown_model,
    provider_feature,
    token_budget,
    http_rule,
    uri_rule,
    hidden_value,
    bit_budget,
    revoked,
    sink_ceiling,
    approval_denied,
    approval_timeout,
    audit_failed,
    response_ceiling,
    response_too_large,
    hidden_limit,
    no_choice,
    upstream_error,
    upstream_timeout,
    cancelled,
    interrupted,
};

struct ReasonInfo {
    std::string_view word;
    bool failure;  // Nobody refused the call: it went wrong.
    std::string_view meaning;
};

inline constexpr std::array<ReasonInfo, static_cast<int>(Reason::interrupted) + 1> reasons{{
    {"policy", false, "The operator's policy does not allow it."},
    {"tool_closed", false, "The tool's definition is not the approved one."},
    {"unknown_argument", false, "The tool's schema does not have one of these arguments."},
    {"unknown_model", false, "The model is not in the operator's allow list for this API."},
    {"provider_feature", false, "It asks the provider for more than a completion."},
    {"token_budget", false, "This run has used its tokens."},
    {"http_rule", false, "The sink's rules do not let this request through."},
    {"uri_rule", false, "The operator has not allowed this resource."},
    {"hidden_value", false, "Hidden values cannot be used in this way."},
    {"bit_budget", false, "This run may not see so much more of hidden values."},
    {"revoked", false, "The operator has withdrawn it."},
    {"sink_ceiling", false, "This run holds data that may not be sent there."},
    {"approval_denied", false, "It needs a person's approval, and did not get it."},
    {"approval_timeout", false, "It needs a person's approval, and nobody answered in time."},
    {"audit_failed", false, "The audit could not be written."},
    {"response_ceiling", false, "The call was made, but its response may not be shown to this agent."},
    {"response_too_large", true, "The response is larger than the limit."},
    {"hidden_limit", true, "The call was made, but this run can keep no more hidden values."},
    {"no_choice", true, "The model picked none of the choices."},
    {"upstream_error", true, "The server failed."},
    {"upstream_timeout", true, "The server did not answer in time."},
    {"cancelled", true, "The caller hung up."},
    {"interrupted", true, "The run ended."},
}};

constexpr const ReasonInfo& info(Reason reason) {
    return reasons.at(static_cast<std::size_t>(reason));
}

// The note is fixed text, or comes from the configuration. It goes into the audit as the row's detail.
struct Refusal {
    Reason reason = Reason::policy;
    std::string note;
};

// One fixed sentence, so that a model can tell its user what happened.
inline std::string explain(Reason reason) {
    const ReasonInfo& about = info(reason);
    std::string sentence = about.failure ? "This call failed: " : "Cordon denied this call: ";
    return sentence.append(about.word).append(". ").append(about.meaning);
}

}  // namespace cordon::gatewayd
