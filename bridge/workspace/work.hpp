// The agent's work on files: its layer, read against the baseline. Paths are relative to the project.
#pragma once

#include "bridge/workspace/blobs.hpp"
#include "bridge/workspace/layer.hpp"

namespace cordon::workspace {

struct Change {
    Version before, after;
};
using Changes = std::map<std::string, Change>;

class Work {
public:
    // Files that changed at `cut_from` or later may have been cut short by a lack of room. 0 if none was.
    Work(const Places& its_places, const Baseline& its_baseline, const Layer& its_layer,
         std::int64_t cut_from);

    // The files that the agent wrote or removed, and that git would keep. Their content may be as it was.
    Paths touched;
    // Those that git would not keep, each with the ignored folder that it is in, or with its own name.
    std::map<std::string, std::string> ignored;
    // Those that cannot be taken, each with the reason.
    std::map<std::string, std::string> left_out;

    // Whether the baseline has a file there.
    [[nodiscard]] bool had(const std::string& path) const;
    [[nodiscard]] bool had_inside(const std::string& folder) const;
    // The layer's own version, if it has one.
    [[nodiscard]] const Item* written(const std::string& path) const;
    // Whether the agent sees nothing of the baseline's file there.
    [[nodiscard]] bool covers(const std::string& path) const;

    // Those that were touched, and those of `applied` that the agent may have put back or removed since.
    [[nodiscard]] Paths usual_paths(const Versions& applied) const;
    // One for each path, even where the two versions are the same.
    [[nodiscard]] Changes compare(const Blobs& blobs, const Paths& paths) const;

    const Places& places;
    const Baseline& baseline;
    const Layer& layer;
    const Fd host;  // The project as it is now.

private:
    struct Tracked {
        std::size_t repository;
        Version version;
    };

    void read_indexes();
    void sort_item(const std::string& path, const Item& item, Paths& fresh);
    void touch_inside(const std::string& folder);
    void sort_fresh(const Paths& fresh);
    [[nodiscard]] bool is_cache(const std::string& folder) const;
    void keep_moved_files();
    [[nodiscard]] Paths ignored_among(const Paths& paths) const;
    [[nodiscard]] Paths staged_by_agent() const;
    void hold_back_if_cut_short(std::int64_t cut_from);

    [[nodiscard]] Versions before_of_exceptions(const Blobs& blobs, const Paths& paths) const;
    [[nodiscard]] Versions checked_out(const Blobs& blobs, const Paths& paths) const;
    [[nodiscard]] Paths changed_on_host() const;
    [[nodiscard]] bool predates_the_run(const std::string& path) const;

    std::map<std::string, Tracked> tracked_;  // Those that the baseline has as an index has them.
};

}  // namespace cordon::workspace
