// Which changes stay behind: those that the project ignores, and those to what was hidden from the agent.
// The rules are read from the project and never from the workspace, so the agent has no say in them.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/files/patch.hpp"
#include "common/files/patterns.hpp"

namespace cordon::collector {

// Where git keeps its files, as paths beneath a descriptor.
struct GitFolder {
    int root = -1;
    std::string common, own;
};

class Rules {
public:
    // Make it as the run begins: it keeps git's index as it is then.
    Rules(int project, GitFolder git, Patterns excluded);

    // Neither looks at the folders above: a walk passes their verdict down.
    [[nodiscard]] bool excludes(const std::string& path, bool is_folder) const;
    [[nodiscard]] bool ignores(const std::string& path, bool is_folder);
    // Nothing unless git tracks the file.
    [[nodiscard]] std::optional<patch::Version> indexed(const std::string& path);

private:
    const Patterns& list_in(std::string_view folder);

    int project_;
    GitFolder git_;
    Patterns excluded_, repository_list_;
    std::map<std::string, Patterns, std::less<>> lists_;
    std::string index_;
    std::optional<std::map<std::string, patch::Version>> tracked_;
};

}  // namespace cordon::collector
