// What the agent committed in one repository.
//
// Its own git folder is never used as one, since that has its settings and hooks. Its refs are copied into a
// repository of ours, and its objects are believed only after git has checked them on their way into another.
#pragma once

#include <optional>

#include "bridge/workspace/blobs.hpp"
#include "bridge/workspace/layer.hpp"

namespace cordon::workspace {

// A ref that the agent made or moved.
struct Tip {
    std::string kind;  // "heads", "tags", "notes", or empty for any other.
    std::string name, id;
    bool detached = false;
};

// A repository of ours with the agent's refs. Nothing if the layer has no such repository.
[[nodiscard]] std::optional<Git> open_agents_repository(const Places& places, const Baseline& baseline,
                                                        const Repository& repository, const Layer& layer);

class Commits {
public:
    Commits(const Places& places, const Baseline& baseline, std::size_t number, const Layer& layer);

    std::size_t repository;
    bool shares_refs = false;  // It is another working tree of an earlier repository.
    std::string head;          // Empty if it has none.
    std::vector<Tip> tips;
    Words dropped;  // The branches that it deleted.
    std::size_t count = 0;
    Paths changed, deleted;                     // By any commit, as the project names the paths.
    std::map<std::string, std::string> faults;  // The refs that cannot be taken, each with the reason.
    Words outside_trees;                        // The working trees that the agent added outside the project.

    // The repository that has the checked objects. Only if there are tips.
    [[nodiscard]] const Git& git() const { return checked_.value(); }
    [[nodiscard]] const std::string& objects() const { return objects_; }
    // For `--stdin`: the commits that lead to `ids`, and that the project did not have.
    [[nodiscard]] std::string range(const Words& ids) const;
    [[nodiscard]] std::string range() const;

private:
    void find_tips(const Git& agents, const Repository& before);
    void make_checked(const Places& places, const Baseline& baseline);
    [[nodiscard]] std::string fault_in(const Git& agents, const std::string& wanted) const;
    void check_objects(const Git& agents, const Repository& before);
    void find_outside_trees(const Baseline& baseline, const Layer& layer);
    void find_paths(const Baseline& baseline);

    std::string start_, known_, objects_;
    std::optional<Git> checked_;
};

// Each ref's id by its name, as in Repository::refs.
[[nodiscard]] std::map<std::string, std::string> read_refs(const Git& git);
[[nodiscard]] std::map<std::string, std::string> parse_refs(std::string_view listing);
// Nothing for a ref that holds no work of its own.
[[nodiscard]] std::optional<Tip> tip_of(const std::string& ref, const std::string& id);

}  // namespace cordon::workspace
