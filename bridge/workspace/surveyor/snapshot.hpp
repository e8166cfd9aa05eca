// Takes the baseline of each repository's files, at about the cost of one `git status`.
#pragma once

#include "bridge/workspace/blobs.hpp"

namespace cordon::workspace {

class Snapshot {
public:
    // `secrets` become hidden unless they are tracked examples. With `stores` false no content is kept.
    Snapshot(const Places& places, Baseline& baseline, Paths& secrets, bool stores);

    // `ignored` are the operator's own patterns. Gives the names of the tracked files that the agent will not
    // see.
    [[nodiscard]] Words take(std::size_t number, const std::string& settings, std::string ignored);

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
