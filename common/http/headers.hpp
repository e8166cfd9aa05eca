// Which headers pass between an agent and an HTTP sink. Every name here is in lower case.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cordon::http {

enum class Fate : unsigned char {
    passed,
    dropped,  // The request means the same without it.
    unknown,  // It may matter, so a write is refused rather than sent without it.
};

// `also_passed` is the sink's pass_headers.
[[nodiscard]] Fate fate_of(std::string_view name, std::span<const std::string> also_passed);

// Why pass_headers cannot name it, as the rest of a sentence. Empty if it can.
[[nodiscard]] std::string_view why_never_passed(std::string_view name);

// Whether a reply's header of this name is kept from the agent.
[[nodiscard]] bool is_withheld(std::string_view name);

}  // namespace cordon::http
