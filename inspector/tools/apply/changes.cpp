#include "inspector/tools/apply/changes.hpp"

#include <utility>

#include "common/text/failure.hpp"
#include "inspector/admit/stored.hpp"

namespace cordon::inspector {

json::Value report_with_workspace(const fs::path& run) {
    json::Value report = report_of_ended(run);
    if (!std::as_const(report)["workspace"].string().starts_with('/'))
        reject("run {} had no workspace; give a run one with --workspace DIR", run.filename().string());
    return report;
}

Fd open_changes(const fs::path& run, const json::Value& report) {
    for (const char* name : {changes_name, applied_name}) {
        if (Fd stored = open_stored(run, name)) return stored;
    }
    const std::string id = run.filename();
    if (report["changes"]["fate"].string() != "released")
        reject("the changed files of run {0} were not released; see why with `cordon audit show {0}`", id);
    if (report["changes"]["files"].integer() != 0) reject("the changes of run {} were discarded", id);
    return {};
}

}  // namespace cordon::inspector
