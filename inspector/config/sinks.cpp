// [labels], the keys that every sink has, [result] and [stderr].
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_labels = 64;

std::size_t label_index(const Table& table, std::string_view key, std::string_view name, const Plan& plan) {
    return table.lookup(key, name, names_of(plan.labels), "label");
}

void read_labels(const Table& table, Plan& plan) {
    table.only({"input", "input_trusted", "response_ceiling", "custom"});
    plan.labels = define_labels(table.table("custom"));
    table.require("input", "\"confidential\"");
    plan.input_label = LabelSet{1} << label_index(table, "input", table.text("input"), plan);
    if (!table.flag("input_trusted")) plan.untrusted_sources.emplace_back("input");
    plan.response_ceiling =
        read_ceiling(table, table.has("response_ceiling") ? "response_ceiling" : "input", plan);
}

std::string as_toml(const Plan& plan, LabelSet labels) {
    Words names;
    for (std::size_t i = 0; i < plan.labels.size(); ++i) {
        if ((labels >> i & 1) != 0) names.emplace_back(plan.labels[i].name);
    }
    const std::string quoted = fmt::format("\"{}\"", fmt::join(names, "\", \""));
    return names.size() == 1 ? quoted : '[' + quoted + ']';
}

// Whatever a sink may be sent, it may also hold and give back.
LabelSet label_from_ceiling(const Table& table, const Plan& plan) {
    LabelSet label = 0;
    for (const std::string& name :
         table.is_list("ceiling") ? table.texts("ceiling") : std::vector{table.text("ceiling")})
        label |= LabelSet{1} << label_index(table, "ceiling", name, plan);
    if (!admits(plan.response_ceiling, label)) {
        table.fail("ceiling",
                   fmt::format("with no `label` its answers count as {0}, which the agent may not be shown; "
                               "if they hold no more than the input, add label = \"{1}\" here, or else add "
                               "response_ceiling = {2} under [labels]",
                               plan.names(label), plan.names(plan.input_label), as_toml(plan, label)));
    }
    return label;
}

void read_approvals(const Table& table, Plan& plan) {
    table.only({"ceiling", "timeout"});
    table.require("ceiling", "\"confidential\"");
    plan.approvals = {read_ceiling(table, "ceiling", plan), table.duration("timeout", Approvals().timeout)};
}

std::optional<SinkPlan> read_outlet(const Table& root, const std::string& name, const Words& keys,
                                    const Plan& plan) {
    if (!root.has(name)) return std::nullopt;
    root.table(name).only(keys);
    return read_sink(root.table(name), name, plan);
}

}  // namespace

std::vector<Label> define_labels(const Table& custom) {
    std::vector<Label> labels{{"public", 0},    {"pii", 1},  {"confidential", 2},
                              {"hipaa_phi", 3}, {"mnpi", 3}, {"trade_secret", 3}};
    for (const std::string& name : custom.keys()) {
        check_name(custom, name);
        if (std::ranges::count(labels, name, &Label::name) != 0)
            custom.fail(name, "is built in; choose another name");
        if (labels.size() == max_labels) custom.fail(name, "at most 58 custom labels are allowed");
        labels.push_back({name, static_cast<std::int64_t>(custom.count(name, 0, 0, 1000))});
    }
    return labels;
}

LabelSet read_ceiling(const Table& table, std::string_view key, const Plan& plan) {
    LabelSet admitted = 0;
    for (const std::string& name : table.is_list(key) ? table.texts(key) : std::vector{table.text(key)}) {
        const std::size_t top = label_index(table, key, name, plan);
        for (std::size_t i = 0; i < plan.labels.size(); ++i) {
            if (i == top || plan.labels[i].rank < plan.labels[top].rank) admitted |= LabelSet{1} << i;
        }
    }
    return admitted;
}

bool is_argument_path(std::string_view path) {
    return !path.empty() && !path.starts_with('.') && !path.ends_with('.') && !path.contains("..") &&
           path.find_first_of("[]*, \"") == path.npos;
}

SinkPlan read_sink(const Table& table, const std::string& alias, const Plan& plan) {
    table.require("ceiling", "\"public\"");
    return {.alias = alias, .name = alias, .ceiling = read_ceiling(table, "ceiling", plan)};
}

SinkPlan read_callable(const Table& parent, const std::string& alias, Words own_keys, const Plan& plan,
                       Answers answers) {
    check_name(parent, alias);
    if (alias == "result" || alias == "stderr") parent.fail(alias, "this alias is reserved; choose another");
    const Table table = parent.table(alias);
    own_keys.insert(own_keys.end(), {"ceiling", "label", "compliance_domain", "requires_baa", "approval"});
    if (answers == Answers::from_own_data) own_keys.insert(own_keys.end(), {"addresses", "above_ceiling"});
    table.only(own_keys);
    SinkPlan sink = read_sink(table, alias, plan);
    sink.section = parent.name();
    sink.callable = true;
    sink.name = table.text("name", alias);
    sink.label = table.has("label") || answers == Answers::from_the_request
                     ? LabelSet{1} << label_index(table, "label", table.text("label", "public"), plan)
                     : label_from_ceiling(table, plan);
    sink.compliance_domain = table.text("compliance_domain", sink.compliance_domain);
    sink.requires_baa = table.flag("requires_baa");
    sink.approval = static_cast<Approval>(table.choice("approval", {"never", "if-untrusted", "always"}));
    if (table.choice("above_ceiling", {"deny", "ask"}) == 1) sink.asked_ceiling = ~LabelSet{0};
    if ((sink.approval != Approval::never || sink.asked_ceiling != 0) && !plan.approvals) {
        table.fail(sink.approval != Approval::never ? "approval" : "above_ceiling",
                   "nobody can be asked; add [approvals] with the ceiling of what the approver may see");
    }
    sink.trusted = table.flag("trusted");
    sink.sums = table.texts("sum");
    if (std::set(sink.sums.begin(), sink.sums.end()).size() != sink.sums.size()) {
        table.fail("sum", "names an argument twice; remove one");
    }
    sink.addresses = table.texts("addresses");
    for (const std::string& path : sink.addresses) {
        if (!is_argument_path(path))
            table.fail("addresses", "each is one argument's name, or names joined by dots: \"message.to\"");
    }
    return sink;
}

void read_sinks(const Table& root, Plan& plan) {
    read_labels(root.table("labels"), plan);
    if (root.has("approvals")) read_approvals(root.table("approvals"), plan);
    read_offers(root, plan);
    read_models(root.table("models"), plan);
    plan.result = read_outlet(root, "result", {"ceiling", "stream"}, plan);
    plan.stream_result = root.table("result").flag("stream");
    if (plan.stream_result && plan.protocol != Protocol::text) {
        root.table("result").fail("stream",
                                  "needs protocol = \"text\" under [agent]; frames already leave one by one");
    }
    plan.stderr_sink = read_outlet(root, "stderr", {"ceiling"}, plan);
}

}  // namespace cordon::inspector
