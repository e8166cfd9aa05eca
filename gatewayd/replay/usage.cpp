#include "gatewayd/replay/usage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/http/rule.hpp"
#include "gatewayd/replay/stored_row.hpp"

namespace cordon::gatewayd {
namespace {

json::Value suggestion(const std::string& table, const char* kind, json::Object more = {}) {
    more.insert(more.begin(), {{"table", table}, {"kind", kind}});
    return more;
}

std::string advice_in(const json::Value& each) {
    const std::string_view kind = each["kind"].string();
    if (kind == "unused") return "never used; remove it";
    if (kind == "unused_rule")
        return fmt::format("{} was never used; remove it from `allow`", json::dump(each["rule"]));
    if (kind == "narrower_rule")
        return fmt::format("in `allow`, {} could be {}", json::dump(each["rule"]),
                           json::dump(each["narrower"]));
    if (kind == "lower_ceiling")
        return fmt::format("ceiling = {} would have done", json::dump(each["ceiling"]));
    return "some calls name no entry of today's `allow`, so its use is not known";
}

}  // namespace

void Usage::take(const json::Value& row) {
    if (row["kind"].string() == "start") ++runs_;
    const SinkPlan* sink =
        row["kind"].string() == "intent" ? sink_named(plan_, row["sink"].string()) : nullptr;
    if (sink == nullptr) return;
    Use& use = uses_[sink->alias];
    use.labels |= labels_named(plan_, row["labels"].string());

    const HttpSink* http = http_sink_of(plan_, *sink);
    if (http != nullptr && row["request_head"].is_string()) {
        std::string_view head = row["request_head"].string();
        return take_request(*http, http::take_until(head, '\n'), use);
    }
    std::string_view rule = allowed_by(row).value_or("");
    use.rules.emplace(http != nullptr ? rule : http::take_until(rule, ' '));
}

void Usage::take_request(const HttpSink& sink, std::string_view line, Use& use) {
    const std::string_view method = http::take_until(line, ' ');
    const auto target = http::normalize(line);
    const auto rule = std::ranges::find_if(sink.allow, [&](const std::string& text) {
        const auto parsed = http::AllowRule::parse(text);
        return target && parsed && parsed->matches(method, *target);
    });
    if (rule == sink.allow.end()) return;  // Today's rules deny it, so it uses none of them.
    use.rules.insert(*rule);

    // "*" stands for no empty segment and no encoded slash, and "%2A" cannot be written in a rule.
    const std::string& path = target->path;
    if (path.contains("%2F") || path.contains("%2A") || path.ends_with('/')) use.irreducible.insert(*rule);
    Segments segments;
    for (std::string_view rest = std::string_view(path).substr(1); !rest.empty();)
        segments.emplace_back(http::take_until(rest, '/'));
    Segments& common = use.paths.try_emplace({*rule, segments.size()}, segments).first->second;
    for (std::size_t i = 0; i < segments.size(); ++i) {
        if (common[i] != segments[i]) common[i] = "*";
    }
}

json::Array Usage::narrower_rules(const std::string& rule, const Use& use) {
    if (use.irreducible.contains(rule)) return {};
    std::string_view query = rule;
    const std::string_view method = http::take_until(query, ' ');
    std::string_view path = query.substr(0, query.find('?'));
    query.remove_prefix(path.size());
    path.remove_prefix(path.find('/') + 1);

    json::Array narrower;
    for (auto [key, segments] : use.paths) {
        if (key.first != rule) continue;
        // Where the paths differ, the rule's own pattern stays, since "*" could be wider than that.
        std::string_view patterns = path;
        for (std::string& segment : segments) {
            const std::string_view pattern = http::take_until(patterns, '/');
            if (segment == "*" && !pattern.empty() && pattern != "**") segment = pattern;
        }
        narrower.emplace_back(fmt::format("{} /{}{}", method, fmt::join(segments, "/"), query));
    }
    if (narrower.size() == 1 && narrower.front().string() == rule) return {};
    return narrower;
}

// The labels of the highest rank that it was sent, if they admit less than its ceiling does. Its own label
// counts, since a ceiling below that would close the sink after its first answer.
json::Array Usage::lower_ceiling(const SinkPlan& sink, const Use& use) const {
    const LabelSet needed = use.labels | sink.label;
    std::int64_t top = 0;
    for (std::size_t i = 0; i < plan_.labels.size(); ++i) {
        if ((needed >> i & 1) != 0) top = std::max(top, plan_.labels[i].rank);
    }
    json::Array names;
    LabelSet admitted = needed;
    for (std::size_t i = 0; i < plan_.labels.size(); ++i) {
        if (plan_.labels[i].rank < top) admitted |= LabelSet{1} << i;
        if (plan_.labels[i].rank == top && (needed >> i & 1) != 0) names.emplace_back(plan_.labels[i].name);
    }
    return admits(sink.ceiling, admitted) && admitted != sink.ceiling ? names : json::Array();
}

void Usage::suggest_for(const SinkPlan& sink, const std::vector<std::string>& allow, json::Array& all) const {
    const std::string table = sink.table();
    const auto found = uses_.find(sink.alias);
    if (found == uses_.end()) return all.push_back(suggestion(table, "unused"));
    const Use& use = found->second;
    if (const json::Array ceiling = lower_ceiling(sink, use); !ceiling.empty())
        all.push_back(
            suggestion(table, "lower_ceiling", {{"ceiling", ceiling.size() == 1 ? ceiling[0] : ceiling}}));
    if (allow.empty()) return;
    // A call that passed by a rule which has since been changed may need any of today's.
    const auto is_listed = [&allow](const std::string& rule) { return std::ranges::count(allow, rule) != 0; };
    if (!std::ranges::all_of(use.rules, is_listed)) return all.push_back(suggestion(table, "unknown_rules"));
    for (const std::string& rule : allow) {
        if (!use.rules.contains(rule)) {
            all.push_back(suggestion(table, "unused_rule", {{"rule", rule}}));
        } else if (const json::Array narrower = narrower_rules(rule, use); !narrower.empty()) {
            all.push_back(suggestion(table, "narrower_rule", {{"rule", rule}, {"narrower", narrower}}));
        }
    }
}

json::Array Usage::suggestions() const {
    json::Array all;
    for (std::size_t server = 0; server < plan_.servers.size(); ++server) {
        const auto is_used = [&](const Tool& tool) {
            return tool.server == server && uses_.contains(tool.sink.alias);
        };
        if (std::ranges::none_of(plan_.tools, is_used))
            all.push_back(suggestion("servers." + plan_.servers[server].name, "unused"));
    }
    for (const Tool& tool : plan_.tools) suggest_for(tool.sink, {}, all);
    for (const Model& model : plan_.models) suggest_for(model.sink, model.allow, all);
    for (const HttpSink& each : plan_.http) suggest_for(each.sink, each.allow, all);
    return all;
}

json::Value Usage::as_json() const {
    return json::Object{{"runs", runs_}, {"suggestions", suggestions()}};
}

std::string Usage::as_text() const {
    const json::Array all = suggestions();
    std::string text;
    for (const json::Value& each : all)
        text += fmt::format("[{}] {}\n", each["table"].string(), advice_in(each));
    return text + fmt::format("runs: {}; suggestions: {}; no file was changed\n", runs_, all.size());
}

}  // namespace cordon::gatewayd
