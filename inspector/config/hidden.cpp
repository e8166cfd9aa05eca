#include "inspector/config/hidden.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/protocol/model_routes.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_entries = 64, max_entry_size = 256;

std::vector<std::string> read_entries(const Table& table, std::string_view key) {
    std::vector<std::string> entries = table.texts(key);
    const auto is_long = [](const std::string& entry) { return entry.size() > max_entry_size; };
    if (entries.size() > max_entries || std::ranges::any_of(entries, is_long))
        table.fail(key, "may have 64 entries of 256 bytes each; remove or shorten some");
    return entries;
}

// RFC 6901.
Pointer read_pointer(const Table& table, std::string_view key, std::string_view text) {
    const auto fail = [&](std::string_view problem) {
        table.fail(key, fmt::format("\"{}\" {}", text, problem));
    };
    if (!text.empty() && !text.starts_with('/'))
        fail(R"(is no JSON pointer; write one such as "/*/id", or "" for the whole response)");
    if (text.ends_with('/')) fail(R"(ends in a slash; remove it, and write "" for the whole response)");
    Pointer pointer;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '/') {
            pointer.emplace_back();
        } else if (text[i] != '~') {
            pointer.back() += text[i];
        } else if (text.substr(i, 2) == "~0" || text.substr(i, 2) == "~1") {
            pointer.back() += text[++i] == '0' ? '~' : '/';
        } else {
            fail("has a bare ~; write ~0 for ~ and ~1 for /");
        }
    }
    for (const std::string& name : pointer) {
        if (name != "*" && name.contains('*')) fail("has * within a name; * stands only for a whole member");
    }
    return pointer;
}

bool covers(const Pointer& outer, const Pointer& inner) {
    const auto matches = [](const std::string& wide, const std::string& name) {
        return wide == "*" || wide == name;
    };
    return std::ranges::mismatch(outer, inner, matches).in1 == outer.end();
}

// No higher than `label`, so that every label which a run can reach is admitted wherever some sink's is.
LabelSet read_show_label(const Table& table, const SinkPlan& sink, const Plan& plan) {
    const std::size_t shown =
        table.lookup("show_label", table.text("show_label"), names_of(plan.labels), "label");
    for (std::size_t i = 0; i < plan.labels.size(); ++i) {
        const bool is_within = i == shown || plan.labels[shown].rank < plan.labels[i].rank;
        if ((sink.label >> i & 1) != 0 && is_within) return LabelSet{1} << shown;
    }
    table.fail("show_label",
               fmt::format("is not within the label of the whole response, {}; lower it, or raise `label`",
                           plan.names(sink.label)));
}

void read_sink_keys(const Table& table, SinkPlan& sink, const Plan& plan) {
    sink.reads_handles = true;
    sink.takes = read_entries(table, "takes");
    for (const std::string& path : sink.takes) {
        if (!is_argument_path(path))
            table.fail("takes", "each is one argument's name, or names joined by dots: \"message.body\"");
    }
    if (!table.has("show") && !table.has("hide")) {
        if (table.has("show_label"))
            table.fail("show_label", "needs `show` or `hide`; without them use `label`");
        return;
    }
    Hiding& hiding = sink.hiding.emplace();
    for (const std::string& text : read_entries(table, "hide"))
        hiding.hide.push_back(read_pointer(table, "hide", text));
    for (const std::string& text : read_entries(table, "show")) {
        const Pointer& shown = hiding.show.emplace_back(read_pointer(table, "show", text));
        if (std::ranges::any_of(hiding.hide, [&](const Pointer& hidden) { return covers(hidden, shown); }))
            table.fail("show", "\"" + text + "\" lies within what `hide` names; remove one of the two");
    }
    if (hiding.show.empty() && hiding.hide.empty()) hiding.hide.emplace_back();
    if (!hiding.show.empty()) hiding.show_label = sink.label;
    if (table.has("show_label")) hiding.show_label = read_show_label(table, sink, plan);
}

SinkPlan own_tool(const std::string& alias, LabelSet ceiling) {
    return {.alias = alias,
            .name = alias,
            .ceiling = ceiling,
            .callable = true,
            .trusted = true,
            .reads_handles = true};
}

std::string read_model_name(const Table& table, const Model& model) {
    const auto exact =
        std::ranges::find_if(model.allow, [](const std::string& entry) { return !entry.ends_with('*'); });
    if (exact == model.allow.end()) table.require("model_name", "\"the provider's name for the model\"");
    std::string name = table.has("model_name") ? table.text("model_name") : *exact;
    if (std::ranges::none_of(model.allow,
                             [&](const std::string& entry) { return allows_model(entry, name); }))
        table.fail("model_name", "is not in the `allow` of model " + model.sink.alias + "; add it there");
    return name;
}

Ask read_ask(const Table& root, const Plan& plan) {
    const Table table = root.table("hidden");
    Words aliases;
    for (const Model& model : plan.models) aliases.emplace_back(model.sink.alias);
    const std::size_t index = table.lookup("model", table.text("model"), aliases, "model");
    const Model& model = plan.models[index];
    // Any other may turn on a tool of the provider's, which hidden text could drive.
    const Words harmless{"generationConfig",
                         "max_completion_tokens",
                         "max_output_tokens",
                         "max_tokens",
                         "provider",
                         "reasoning",
                         "reasoning_effort",
                         "seed",
                         "service_tier",
                         "store",
                         "temperature",
                         "thinking",
                         "top_k",
                         "top_p"};
    const json::Value fixed = json::parse(model.fixed).value_or(json::Value());
    for (const json::Member& member : fixed.object()) {
        if (std::ranges::count(harmless, member.key) == 0)
            table.fail("model", "has " + member.key +
                                    " in its `fixed`, which hidden text could drive; name a model without");
    }
    Ask ask{own_tool("ask", model.sink.ceiling), index, read_model_name(table, model),
            table.count("bits", 0, 0, 1024)};
    ask.sink.label = model.sink.label;
    ask.sink.trusted = model.sink.trusted;
    ask.sink.takes = {"question", "handles"};
    ask.sink.hiding = Hiding{.hide = {Pointer{}}};
    return ask;
}

}  // namespace

void read_hidden(const Table& root, Plan& plan) {
    for (Tool& tool : plan.tools) read_sink_keys(root.table("tools").table(tool.sink.alias), tool.sink, plan);
    for (HttpSink& each : plan.http)
        read_sink_keys(root.table("http").table(each.sink.alias), each.sink, plan);
    if (!root.has("hidden")) return;
    const Table table = root.table("hidden");
    table.only({"model", "model_name", "bits"});
    if (table.has("bits") || table.has("model_name")) table.require("model", "\"main\"");
    if (table.has("model")) plan.ask = read_ask(root, plan);
    // So text that the agent may not be shown is denied before the run gains its label.
    plan.reveal = own_tool("reveal", plan.response_ceiling);
    plan.reveal->takes = {"handle"};
}

}  // namespace cordon::inspector
