#include "inspector/baseline/baseline.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>

#include <algorithm>
#include <limits>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/baseline/ownership.hpp"
#include "inspector/baseline/weakening_keys.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

std::optional<Label> read_min_label(const Table& root, const std::vector<Label>& labels) {
    if (!root.has("min_label")) return std::nullopt;
    return labels.at(root.lookup("min_label", root.text("min_label"), names_of(labels), "label"));
}

std::vector<std::string> read_exclusions(const Table& root) {
    std::vector<std::string> patterns = read_exclude(root);
    if (std::ranges::any_of(patterns, [](const std::string& each) { return each.starts_with('!'); }))
        root.fail("exclude", "a pattern with \"!\" would show what a configuration hides; remove it");
    return patterns;
}

void read_rules(const Table& root, Baseline& baseline) {
    if (!root.has("policy")) return;
    const std::vector<std::string> names = root.texts("policy");
    if (names.empty()) root.fail("policy", "names no file; add one, or remove this key");
    Sha256 digest;
    for (const std::string& name : names) {
        const fs::path path = root.resolve("policy", name);
        if (const auto fault = fault_in_ownership(path)) root.fail("policy", *fault);
        auto text = read_file(AT_FDCWD, path, Table::max_file);
        if (!text) {
            root.fail("policy", fmt::format("{}: {}; every account must be able to read it, up to 1 MiB",
                                            path.string(), last_error()));
        }
        digest.add(*text);
        baseline.for_guard.policy.push_back({path, std::move(*text)});
    }
    baseline.policy_sha256 = digest.hex();
}

std::optional<gid_t> read_approvers(const Table& root) {
    if (!root.has("approvers")) return std::nullopt;
    const std::string name = root.text("approvers");
    if (const group* found = ::getgrnam(name.c_str())) return found->gr_gid;
    const auto number = proc::number(name);
    if (!number || std::to_string(*number) != name || *number >= std::numeric_limits<gid_t>::max())
        root.fail("approvers", "this host has no such group; create it with groupadd, or give its number");
    return static_cast<gid_t>(*number);
}

std::optional<Endpoint> read_collector(const Table& root) {
    std::optional<Endpoint> collector = read_telemetry(root);
    if (!collector || collector->ca_file.empty()) return collector;
    if (const auto fault = fault_in_ownership(collector->ca_file))
        root.table("telemetry").fail("ca_file", *fault);
    return collector;
}

}  // namespace

void Baseline::forbid(std::string_view key, std::string_view problem) const {
    reject("{}: {}", document.origin(key), problem);
}

Baseline read_baseline(const Table& root) {
    root.only(
        {"min_label", "exclude", "policy", "approvers", "allow", "labels", "destinations", "telemetry"});
    // A copy that failed leaves such a file, and it would let almost anything run.
    if (root.keys().empty())
        root.fail("min_label", "the baseline is empty; write it again, or remove the file");
    root.table("labels").only({"custom"});
    Baseline baseline{.document = root, .sha256 = Sha256().add(root.source()).hex()};
    baseline.labels = define_labels(root.table("labels").table("custom"));
    baseline.min_label = read_min_label(root, baseline.labels);
    baseline.exclude = read_exclusions(root);
    baseline.allow = read_allowed_keys(root);
    baseline.destinations = read_destination_table(root.table("destinations"), baseline.labels);
    baseline.telemetry = read_collector(root);
    baseline.for_guard.approvers = read_approvers(root);
    read_rules(root, baseline);
    return baseline;
}

std::optional<Baseline> load_baseline() {
    // Not `stat`: a link that leads nowhere is a baseline that is broken, not one that is absent.
    struct stat about{};
    const fs::path folder = fs::path(baseline_path).parent_path();
    if (::lstat(folder.c_str(), &about) != 0 && errno == ENOENT) return std::nullopt;
    if (::stat(folder.c_str(), &about) == 0 && ::lstat(baseline_path, &about) != 0 && errno == ENOENT)
        return std::nullopt;
    if (const auto fault = fault_in_ownership(baseline_path))
        reject("{}: {}; until then no run starts", baseline_path, *fault);
    return read_baseline(Table::load(baseline_path));
}

}  // namespace cordon::inspector
