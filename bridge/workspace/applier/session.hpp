// One command on one run's stored work.
#pragma once

#include <optional>

#include "bridge/workspace/commits.hpp"
#include "bridge/workspace/history.hpp"
#include "bridge/workspace/role.hpp"

namespace cordon::workspace {

// A line for the operator, in which no name can drive the terminal or pass for another line.
void say(std::string_view line);
void warn(std::string_view line);
// Warns of each name with its reason, up to 50 of them.
void warn_of_each(const std::map<std::string, std::string>& reasons, std::string_view prefix = {});
[[nodiscard]] std::string counted(std::size_t number, std::string_view noun);

class Session {
public:
    // `its_baseline` is empty for a run that stored a patch of format 1.
    Session(const Arguments& its_arguments, Places its_places, Baseline its_baseline);

    // Reads the layer, which `undo` has no need of.
    void open_work();
    [[nodiscard]] const Work& work() const { return work_.value(); }
    [[nodiscard]] bool has_work() const { return work_.has_value(); }

    // The paths that the command line chooses: by default, all that git would keep. `earlier` were applied.
    [[nodiscard]] Paths chosen(const Versions& earlier) const;
    // For each repository in which the agent made or moved a ref.
    [[nodiscard]] std::vector<Commits> read_commits();
    // Whether the guard allowed a change to that path, where there was a policy to ask.
    [[nodiscard]] bool was_judged(const std::string& path) const;
    // Names what is not among the changes, and says why.
    void tell_what_stays() const;

    // git in one of the project's own repositories.
    [[nodiscard]] Git operators_git(std::size_t repository) const;

    const Arguments& arguments;
    const std::string run, project;
    const Places places;
    const Baseline baseline;
    const Fd host;
    History history;
    Blobs blobs;
    bool lacks_commits = false;  // Some of the agent's commits could not be taken.

private:
    // Whether a path that was left out can still be asked for by its name.
    [[nodiscard]] bool can_be_taken(const std::string& path) const;

    Layer layer_;
    std::optional<Work> work_;
};

int show_diff(Session& session);
int apply(Session& session);
int undo(Session& session);

}  // namespace cordon::workspace
