// Fuzzes the Cedar parser and evaluator. The input is policy text, then optionally a NUL and a JSON
// context. Text that does not parse as policies is tried as a condition, so evaluation is reached early.
#include "gatewayd/cedar/cedar.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace {

const cordon::cedar::Entities& fuzz_entities() {
    static const auto entities = cordon::cedar::Entities::load(*cordon::json::parse(R"([
        {"uid": {"type": "U", "id": "a"}, "parents": [{"type": "G", "id": "a"}], "tags": {"a": 1},
         "attrs": {"a": {"__entity": {"type": "U", "id": "a"}}, "b": [1, "a"]}},
        {"uid": {"type": "G", "id": "a"}, "parents": [{"type": "U", "id": "a"}]}])"))
                                     .value();
    return entities;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace cordon;
    const std::string_view input(reinterpret_cast<const char*>(data), size);
    const std::string_view source = input.substr(0, input.find('\0'));

    cedar::PolicySet policies;
    if (const auto added = policies.add(source); !added) {
        const cedar::SyntaxError& error = added.error();
        if (policies.size() != 0 || error.line < 1 || error.column < 1 || error.message.empty()) std::abort();
        if (!policies.add("permit(principal, action, resource) when {" + std::string(source) + "};"))
            return 0;
    }

    const auto context = json::parse(input.substr(std::min(source.size() + 1, size)));
    const cedar::Request request{
        {"U", "a"}, {"Action", "a"}, {"R", "a"}, context ? cedar::from_untrusted(*context) : cedar::Value()};
    const cedar::Decision decision = policies.decide(request, fuzz_entities());
    if (decision.allowed && decision.reasons.empty()) std::abort();
    for (const std::size_t index : decision.reasons) {
        if (policies.name(index).empty() || std::ranges::binary_search(decision.errors, index)) std::abort();
    }
    return 0;
}
