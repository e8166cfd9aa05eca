// Hidden values: a server's result on its way to the agent, and the agent's result on its way out.
#include <string>

#include "gatewayd/guard/hidden/hider.hpp"
#include "gatewayd/guard/hidden/passing.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

namespace hidden = gatewayd::hidden;

// With nothing in `show`, no text of the server's reaches the agent. And wherever the agent cuts what it saw
// into pieces, the result is the same.
void check_hidden(std::string_view input) {
    Choices choices{input};
    const std::size_t piece_size = 1 + choices.byte();
    const auto given = json::parse(choices.rest);
    if (!given) return;
    Plan plan{.tools = {{.sink = {.label = 1, .hiding = Hiding{.hide = {{"*", "body"}, {"0", "*"}}}}}},
              .result = SinkPlan{}};
    hidden::Handles handles;
    hidden::Hider hider(handles, plan.tools[0].sink, {}, plan.limits.frame);
    const std::string seen = json::dump(hider.tool_result(*given));
    HOLDS(!seen.contains("planted"));

    gatewayd::Request whole{.body = seen};
    hidden::pass_on(plan, handles, *plan.result, whole);
    gatewayd::Request cut;
    hidden::ResultText stream;
    for (std::size_t at = 0; at < seen.size(); at += piece_size)
        cut.body += stream.expand(plan, handles, std::string_view(seen).substr(at, piece_size), cut);
    cut.body += stream.expand(plan, handles, "", cut);
    HOLDS(cut.body == whole.body && cut.labels == whole.labels && json::parse(whole.body).has_value());
}

const Target hidden_values("hidden", check_hidden, [] {
    return Seeds{R"(a{"structuredContent":{"result":[{"id":"planted","body":"planted"}]}})",
                 R"(0{"content":[{"type":"text","text":"{\"planted\":{\"body\":1}}"}],"isError":false})"};
});

}  // namespace
}  // namespace cordon::fuzz
