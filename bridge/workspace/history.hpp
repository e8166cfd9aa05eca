// What has been applied of one run, step by step, so that the next apply starts there and `undo` can go back.
#pragma once

#include <optional>

#include "bridge/workspace/work.hpp"

namespace cordon::workspace {

struct RefMove {
    std::size_t repository = 0;
    std::string name;
    std::string from, to;      // Empty where the ref does not exist.
    bool checked_out = false;  // Then the index moves with it.
    std::string agents_head;   // If checked out: the agent's commit that it has caught up with.
};

// One apply, or the undoing of one.
struct Step {
    Changes files;                              // From what the host had to what it gets.
    std::map<std::string, mode_t> permissions;  // Of the files that it deletes.
    Versions taken;                             // The agent's versions, which are the base of the next merge.
    std::vector<RefMove> refs;
    bool undoes = false;

    [[nodiscard]] bool empty() const { return files.empty() && taken.empty() && refs.empty(); }
};

class History {
public:
    explicit History(const std::string& store);

    std::vector<Step> steps;  // Without those that were undone.
    // A step that was begun and not finished.
    std::optional<Step> pending;

    [[nodiscard]] std::string objects() const { return folder_ + "/objects"; }
    [[nodiscard]] Versions taken() const;
    // The latest move of a ref. Nothing if there has been none.
    [[nodiscard]] const RefMove* last_move(std::size_t repository, const std::string& name) const;

    // Each of these three has written its record to disk when it returns.
    void begin(const Step& step, const Blobs& blobs);
    void finish();
    void abandon();

private:
    std::string folder_;
    std::size_t count_ = 0;
};

// Those of `paths` in which the agent's version differs from the one that was last applied.
[[nodiscard]] Changes unapplied(const Work& work, const Versions& taken, const Blobs& blobs,
                                const Paths& paths);

}  // namespace cordon::workspace
