#include "inspector/tools/scope/evidence.hpp"

#include <algorithm>

#include "common/protocol/receipt.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/tools/json_file.hpp"
#include "inspector/tools/stored_audit.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_paths = 1000, max_items = 10'000;

bool is_blank(std::string_view text) {
    return text.find_first_not_of(" \t\r\n") == text.npos;
}

// Typed reading of one object of an evidence file. A slip must never count as evidence, nor be passed over.
struct EvidenceObject {
    const json::Value& value;
    std::string place;

    void only(const Words& known) const {
        if (!value.is_object()) reject("{}: must be an object", place);
        for (const json::Member& member : value.object()) {
            if (std::ranges::count(known, member.key) == 0)
                reject("{}: unknown key \"{}\"; {}", place, member.key, suggest(member.key, known));
        }
    }

    [[nodiscard]] std::string text(std::string_view key) const {
        if (is_blank(value[key].string())) reject("{}: \"{}\" must be there, as text", place, key);
        return std::string(value[key].string());
    }

    [[nodiscard]] std::size_t choice(std::string_view key, const Words& words) const {
        const std::string word = text(key);
        const auto found = std::ranges::find(words, word);
        if (found == words.end()) reject("{}: unknown {} \"{}\"; {}", place, key, word, suggest(word, words));
        return found - words.begin();
    }

    [[nodiscard]] const json::Array& list(std::string_view key) const {
        if (!value[key].is_array() || value[key].array().size() > max_items)
            reject("{}: \"{}\" must be a list of at most {} items", place, key, max_items);
        return value[key].array();
    }

    [[nodiscard]] bool holds() const { return choice("result", {"holds", "fails"}) == 0; }
};

void join_selftest(Scope& scope, const EvidenceObject& file) {
    const Words statuses{"pass", "fail", "skip"};
    for (std::size_t number = 0; const json::Value& each : file.list("probes")) {
        const EvidenceObject probe{each, fmt::format("{}: probe {}", file.place, ++number)};
        const std::string id = probe.text("id"), route = probe.text("route");
        const std::string status(statuses[probe.choice("status", statuses)]);
        for (EffectPath& path : scope.paths) {
            // A failure of the sandbox as a whole bears on every path that starts in it.
            const bool general = status == "fail" && !proc::lists("gateway,endpoint,file,subprocess", route);
            if (path.kind != "deployment" && (path.kind == route || general))
                path.analogues.push_back({id, status});
        }
    }
}

void join_assertions(Scope& scope, const EvidenceObject& file) {
    file.only({"kind", "effect", "paths", "inventory"});
    if (file.text("effect") != scope.effect) {
        reject("{}: this is evidence for the effect \"{}\", not for \"{}\"; name another file", file.place,
               file.text("effect"), scope.effect);
    }
    Words declared;
    for (const EffectPath& path : scope.paths) declared.emplace_back(path.name);
    if (file.value.find("paths") != nullptr) {
        for (std::size_t number = 0; const json::Value& each : file.list("paths")) {
            const EvidenceObject item{each, fmt::format("{}: item {} of paths", file.place, ++number)};
            item.only({"path", "claim", "result", "source"});
            const auto claim =
                static_cast<Claim>(item.choice("claim", {claim_names.begin(), claim_names.end()}));
            scope.paths[item.choice("path", declared)].assertions.push_back(
                {claim, item.holds(), item.text("source")});
        }
    }
    if (file.value.find("inventory") == nullptr) return;
    const EvidenceObject item{file.value["inventory"], file.place + ": inventory"};
    item.only({"paths", "result", "source"});
    Inventory inventory{.holds = item.holds(), .source = item.text("source")};
    for (const json::Value& name : item.list("paths")) {
        if (!name.is_string()) reject("{}: \"paths\" must be a list of names", item.place);
        inventory.paths.emplace_back(name.string());
    }
    std::ranges::sort(inventory.paths);
    inventory.paths.erase(std::ranges::unique(inventory.paths).begin(), inventory.paths.end());
    scope.inventories.push_back(std::move(inventory));
}

// A receipt vouches for the rows beside it, and those show how each call to a sink was decided and how it
// ended.
void join_receipt(Scope& scope, const fs::path& file, const std::string& key) {
    if (key.empty())
        reject("{}: a receipt counts only once it is verified; pass its public key with --key",
               file.string());
    const json::Value verdict = verify_stored_run(fs::absolute(file).parent_path(), key);
    if (verdict["status"].string() != "intact") {
        reject("{}: {}: {}; name the receipt in the folder of a run that `cordon audit verify --key` accepts",
               file.string(), verdict["status"].string(), verdict["detail"].string());
    }
    for (EffectPath& path : scope.paths) {
        const json::Value& use = verdict["sinks"][path.sink];
        if (path.kind != "gateway" || !use.is_object()) continue;
        const auto add = [&](Claim claim, std::string_view what) {
            path.assertions.push_back(
                {claim, true, fmt::format("run {}, {}: {}", verdict["run"].string(), path.sink, what),
                 "receipt"});
        };
        add(authorization, fmt::format("{} allowed and {} denied before dispatch", use["dispatched"].digits(),
                                       use["denied"].digits()));
        if (use["completed"].integer() > 0 && use["settled"].integer() == use["dispatched"].integer())
            add(correlation, "each dispatched call has its outcome");
    }
}

}  // namespace

Scope read_scope(const std::string& path) {
    const Table root = Table::load(path);
    root.only({"effect", "paths"});
    const Table effect = root.table("effect"), paths = root.table("paths");
    effect.only({"name", "description", "boundary"});
    effect.require("name", "\"order_create\"");
    Scope scope{effect.text("name"), effect.text("description"), effect.text("boundary", "cordon")};
    for (const char* key : {"name", "boundary"}) {
        if (is_blank(effect.text(key, "given"))) effect.fail(key, "cannot be empty");
    }
    if (paths.keys().empty() || paths.keys().size() > max_paths)
        root.fail("paths", "declare 1 to 1000 paths, each as [paths.NAME] with a kind");
    const Words kinds{"gateway", "endpoint", "file", "subprocess", "deployment"};
    for (const std::string& name : paths.keys()) {
        check_name(paths, name);
        const Table table = paths.table(name);
        table.only({"kind", "description", "sink"});
        table.require("kind", "\"gateway\"");
        const std::string kind(kinds[table.choice("kind", kinds)]);
        if (table.has("sink") && kind != "gateway") table.fail("sink", "needs kind = \"gateway\"");
        scope.paths.push_back({name, kind, table.text("description"), table.text("sink", name)});
    }
    return scope;
}

void join_evidence(Scope& scope, const std::string& path, const std::string& key) {
    if (fs::path(path).filename() == receipt::file_name) return join_receipt(scope, path, key);
    const json::Value value = read_json_file(path);
    const EvidenceObject file{value, path};
    if (value["payloadType"].is_string())
        reject("{}: a receipt needs its run's rows; name the receipt.json in the run's folder", path);
    if (value["kind"].is_null())
        reject(
            R"({}: no "kind"; give the output of `cordon selftest --json`, or set "kind": "effect-evidence")",
            path);
    file.choice("kind", {"cordon-selftest", "effect-evidence"}) == 0 ? join_selftest(scope, file)
                                                                     : join_assertions(scope, file);
}

}  // namespace cordon::inspector
