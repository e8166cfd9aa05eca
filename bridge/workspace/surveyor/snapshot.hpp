// Takes the baseline of each repository's files, at about the cost of one `git status`.
#pragma once

#include <cstdint>

#include "bridge/workspace/blobs.hpp"

namespace cordon::workspace {

// Files that the agent will not see, as their repository names them.
struct Unseen {
    Paths tracked;
    Paths staged;  // The index has a version of these that no commit has.
};

class Snapshot {
public:
    // `secrets` become hidden unless they are tracked examples. With `stores` false no content is kept.
    Snapshot(const Places& places, Baseline& baseline, Paths& secrets, bool stores);

    // `ignored` are the operator's own patterns.
    [[nodiscard]] Unseen take(std::size_t number, const std::string& settings, std::string ignored);

    // The project shows through an overlay as it changes, and the operator's edit would then pass for the
    // agent's. So the agent gets copies: of all source files in a small project, and of the dirty ones in a
    // large one.
    [[nodiscard]] Paths files_to_hold_still() const;

    // Whether the baseline has a file at or below the path.
    [[nodiscard]] bool has_any(const std::string& path) const;

private:
    void make_repository(std::size_t number, const std::string& settings, std::string ignored) const;
    void add_exception(const std::string& path, bool tracked);

    const Places& places_;
    Baseline& baseline_;
    Paths& secrets_;
    Fd project_, files_;
    std::int64_t bytes_left_, files_left_;
    Words tracked_;
};

}  // namespace cordon::workspace
