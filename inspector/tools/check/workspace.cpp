#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

void check_workspace(const Config& config, Checklist& list) {
    if (!config.plan.workspace) return;
    const Workspace& workspace = config.workspace;
    if (workspace.path.empty()) return list.pass("workspace", "has no path, so a run needs --workspace DIR");
    list.pass("workspace", "a private copy of " + workspace.path.string());
}

}  // namespace cordon::inspector
