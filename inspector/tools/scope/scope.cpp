// cordon scope
#include <algorithm>

#include "common/json/json.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/scope/evidence.hpp"

namespace cordon::inspector {
namespace {

constexpr const char* scope_caveat =
    "Canary probes are analogues: they do not exercise this effect, and establish nothing about it.\n"
    "ASSERTED rests on the operator's own evidence, which Cordon has not assessed, or on receipts,\n"
    "which are the word of the host that signed them.";

// Why a claim is not established. With none it is asserted; there is no better verdict.
using Gaps = std::vector<std::string>;

bool is_asserted(const EffectPath& path, Claim claim, bool holds) {
    return std::ranges::any_of(
        path.assertions, [&](const Assertion& each) { return each.claim == claim && each.holds == holds; });
}

// Authorization and correlation are claims about calls through the boundary. The others are about every path.
Gaps gaps_in(const Scope& scope, Claim claim) {
    const bool of_calls = claim == authorization || claim == correlation;
    Gaps gaps;
    if (of_calls && std::ranges::count(scope.paths, "gateway", &EffectPath::kind) == 0)
        gaps.emplace_back("no declared path goes through the gateway");
    for (const EffectPath& path : scope.paths) {
        if (is_asserted(path, claim, false)) {
            gaps.push_back(path.name + ": the evidence says that it fails");
        } else if (!is_asserted(path, claim, true) && (!of_calls || path.kind == "gateway")) {
            gaps.push_back(
                fmt::format("{}: no effect-specific evidence of {}", path.name, claim_names.at(claim)));
        }
        // An analogue cannot support a claim, but a leak through one refutes it.
        for (const Analogue& analogue : path.analogues) {
            if (claim == mediation && analogue.status == "fail")
                gaps.push_back(fmt::format("{}: the probe {} failed", path.name, analogue.probe));
        }
    }
    return gaps;
}

Gaps gaps_in_inventory(const Scope& scope) {
    Gaps gaps;
    if (scope.inventories.empty()) gaps.emplace_back("inventory: no evidence that these are all the paths");
    for (const Inventory& inventory : scope.inventories) {
        if (!inventory.holds) gaps.emplace_back("inventory: the evidence says that it is incomplete");
        if (!std::ranges::equal(inventory.paths, scope.paths, {}, {}, &EffectPath::name))
            gaps.emplace_back("inventory: its evidence is for another set of paths");
    }
    return gaps;
}

json::Value verdict_on(const Gaps& gaps) {
    return json::Object{{"verdict", gaps.empty() ? "ASSERTED" : "NOT ESTABLISHED"},
                        {"gaps", json::Array(gaps.begin(), gaps.end())}};
}

json::Value describe_path(const EffectPath& path) {
    json::Array evidence;
    for (const Assertion& each : path.assertions) {
        evidence.emplace_back(json::Object{{"class", each.origin},
                                           {"claim", claim_names.at(each.claim)},
                                           {"result", each.holds ? "holds" : "fails"},
                                           {"source", each.source}});
    }
    for (const Analogue& each : path.analogues)
        evidence.emplace_back(
            json::Object{{"class", "analogue"}, {"result", each.status}, {"source", each.probe}});
    return json::Object{{"name", path.name},
                        {"side", path.kind == "deployment" ? "deployment" : "agent"},
                        {"kind", path.kind},
                        {"description", path.description},
                        {"effect_specific", !path.assertions.empty()},
                        {"evidence", evidence}};
}

json::Value assess(const Scope& scope) {
    json::Array paths, inventory;
    Gaps incomplete = gaps_in_inventory(scope), bypassable = incomplete;
    for (const EffectPath& path : scope.paths) {
        paths.push_back(describe_path(path));
        if (path.assertions.empty()) incomplete.push_back(path.name + ": no effect-specific evidence");
    }
    for (const Inventory& each : scope.inventories)
        inventory.emplace_back(json::Object{
            {"class", "operator"}, {"result", each.holds ? "holds" : "fails"}, {"source", each.source}});
    std::ranges::copy(gaps_in(scope, mediation), std::back_inserter(bypassable));
    json::Value claims;
    for (const Claim claim : {authorization, correlation, observation})
        claims.set(claim_names.at(claim), verdict_on(gaps_in(scope, claim)));
    claims.set("complete_mediation", verdict_on(bypassable));
    claims.find("complete_mediation")
        ->set("name", fmt::format("NON_BYPASSABILITY({}, {})", scope.boundary, scope.effect));
    return json::Object{{"effect", scope.effect},     {"description", scope.description},
                        {"boundary", scope.boundary}, {"paths", paths},
                        {"inventory", inventory},     {"path_set_completeness", verdict_on(incomplete)},
                        {"claims", claims},           {"independently_assessed", false}};
}

// On one line, so that no text from a file can pass for a line of the report.
std::string one_line(const json::Value& value) {
    std::string text(value.string());
    std::ranges::replace(text, '\n', ' ');
    return text;
}

void show_verdict(std::string_view title, const json::Value& claim) {
    const json::Array& gaps = claim["gaps"].array();
    write_all(STDOUT_FILENO, paint(fmt::format("{:<16}", claim["verdict"].string()),
                                   gaps.empty() ? Colour::yellow : Colour::red, wants_colour(STDOUT_FILENO)));
    say(" {}", title);
    for (const json::Value& gap : gaps) say("{:<19}{}", "", one_line(gap));
}

void show_assessment(const json::Value& report) {
    say("Effect:   {}  {}\nBoundary: {}\n", one_line(report["effect"]), one_line(report["description"]),
        one_line(report["boundary"]));
    for (const json::Value& path : report["paths"].array()) {
        say("{} ({}-side{})  {}", path["name"].string(), path["side"].string(),
            path["side"].string() == "agent" ? ", " + one_line(path["kind"]) : "",
            one_line(path["description"]));
        std::string analogues;
        for (const json::Value& each : path["evidence"].array()) {
            if (each["class"].string() == "analogue") {
                analogues += fmt::format("{}{} {}", analogues.empty() ? "" : ", ", one_line(each["source"]),
                                         each["result"].string());
            } else {
                say("  {}: {} {} ({})", each["class"].string(), each["claim"].string(),
                    each["result"].string(), one_line(each["source"]));
            }
        }
        if (!analogues.empty()) say("  analogue only: {}", analogues);
        if (!path["effect_specific"].is_true()) say("  no effect-specific evidence");
    }
    for (const json::Value& each : report["inventory"].array())
        say("The inventory\n  operator: {} ({})", each["result"].string(), one_line(each["source"]));
    say("");
    const json::Value& claims = report["claims"];
    for (const Claim claim : {authorization, correlation, observation})
        show_verdict(claim_names.at(claim), claims[claim_names.at(claim)]);
    show_verdict("completeness of the path set", report["path_set_completeness"]);
    show_verdict("complete mediation: " + one_line(claims["complete_mediation"]["name"]),
                 claims["complete_mediation"]);
    say("\n{}", scope_caveat);
}

bool is_contradicted(const Scope& scope) {
    return std::ranges::count(scope.inventories, false, &Inventory::holds) != 0 ||
           std::ranges::any_of(scope.paths, [](const EffectPath& path) {
               return std::ranges::count(path.assertions, false, &Assertion::holds) != 0 ||
                      std::ranges::count(path.analogues, "fail", &Analogue::status) != 0;
           });
}

}  // namespace

int scope_command(const Options& options) {
    Scope scope = read_scope(options.scope);
    for (const std::string& file : options.evidence) join_evidence(scope, file, options.key);
    const json::Value report = assess(scope);
    options.json ? say("{}", json::dump(report)) : show_assessment(report);
    return is_contradicted(scope) ? 1 : 0;
}

}  // namespace cordon::inspector
