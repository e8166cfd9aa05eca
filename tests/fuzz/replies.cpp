// What is made of a server's reply on its way to the agent, and of the agent's answer to a server's form.
#include <map>
#include <set>
#include <string>

#include "bridge/loopback/mcp_wrapping.hpp"
#include "gatewayd/guard/sinks/forms.hpp"
#include "gatewayd/http/reply.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

// Each field that is sent was asked for, and a rule sees it under its own name with the same value.
void check_forms(std::string_view input) {
    Choices choices{input};
    const auto questions = json::parse(choices.part());
    const auto arguments = json::parse(choices.part());
    const auto answers = json::parse(choices.rest);
    gatewayd::Form form;
    if (!questions || !gatewayd::read_questions(*questions, form) || !answers) return;
    if (!arguments || !arguments->is_object()) return;
    const auto text = gatewayd::with_answers(form, json::dump(*arguments), *answers);
    if (!text) return;
    const auto judged = json::parse(*text, {.depth = 2 * json::max_depth});
    HOLDS(judged.has_value());
    for (const auto& [key, answer] : (*judged)[gatewayd::answers_key].object()) {
        for (const auto& [name, value] : answer["content"].object())
            HOLDS(form.fields.at(key).contains(name) && json::dump((*judged)[name]) == json::dump(value));
    }
    for (const auto& [name, value] : arguments->object())
        HOLDS(json::dump((*judged)[name]) == json::dump(value));
}

Seeds forms_seeds() {
    return {
        as_part(
            R"({"q":{"method":"elicitation/create","params":{"requestedSchema":{"properties":{"to":{}}}}}})") +
        as_part(R"({"a":[1]})") + R"({"q":{"action":"accept","content":{"to":"b"}}})"};
}

// An older client gets every tool, each with a schema that is an object, or with none.
void check_mcp_wrapping(std::string_view input) {
    const auto tools = json::parse(input);
    if (!tools || !tools->is_array()) return;
    const auto listed = json::parse(bridge::Wrapping().listing(input), {.depth = 2 * json::max_depth});
    HOLDS(listed && listed->array().size() == tools->array().size());
    for (const json::Value& tool : listed->array())
        HOLDS(!tool["outputSchema"].is_object() || tool["outputSchema"]["type"].string() == "object");
}

Seeds mcp_wrapping_seeds() {
    return {
        R"([{"name":"a","outputSchema":{"type":"array","items":{"$ref":"#/$defs/b"},"$defs":{"b":{"$ref":"#"}}}}])"};
}

// The agent gets whole lines, no cookie, and a redirect only to a sink.
void check_http_reply(std::string_view input) {
    static const std::vector<HttpSink> sinks{
        {.sink = {.alias = "a"}, .endpoint = {.url = "https://a.invalid/b"}}};
    Choices choices{input};
    const std::uint8_t flags = choices.byte();
    const auto status = static_cast<std::uint16_t>(200 + choices.byte());
    // The guard has checked that a courier's lines hold no control character.
    std::map<std::string, std::string, std::less<>> fields;
    std::set<std::string> names;
    for (const char* name : {"location", "link", "content-range", "content-length", "set-cookie"}) {
        std::string value(choices.part());
        std::erase_if(value, [](unsigned char c) { return c < ' ' || c == 0x7f; });
        fields[*names.insert(name).first] = value;
    }
    const auto header = [&fields](std::string_view name) { return fields[std::string(name)]; };
    http::Links links(sinks);
    const http::Asked asked{
        .on_loopback = (flags & 1) != 0, .has_key = (flags & 2) != 0, .bodiless = (flags & 4) != 0};
    const auto head = http::reply_head(asked, status, names, header, links);
    if (!head) return;
    const std::string& lines = head->headers;
    for (std::size_t at = 0; at < lines.size(); ++at) HOLDS((lines[at] == '\r') == (lines[at + 1] == '\n'));
    HOLDS(!('\n' + lines).contains("\nset-cookie"));
    const std::string location = header("location");
    if (status / 100 == 3 && location.starts_with("https://"))
        HOLDS(json::fold_case(location).contains("a.invalid"));
}

Seeds http_reply_seeds() {
    return {"\1f" + as_part("https://a.invalid/b/c?d") + as_part("<https://a.invalid/b/e>; rel=next") +
            as_part("bytes 0-1/2") + as_part("2") + "f=g"};
}

const Target forms_target("forms", check_forms, forms_seeds);
const Target mcp_wrapping_target("mcp_wrapping", check_mcp_wrapping, mcp_wrapping_seeds);
const Target http_reply_target("http_reply", check_http_reply, http_reply_seeds);

}  // namespace
}  // namespace cordon::fuzz
