#include "bridge/workspace/applier/session.hpp"

#include <fcntl.h>
#include <fnmatch.h>

#include <algorithm>

#include "bridge/workspace/journal.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/printable.hpp"

namespace cordon::workspace {
namespace {

constexpr std::size_t max_lines = 50;

std::string as_one_line(std::string_view text) {
    std::string line = visible(text);
    std::ranges::replace(line, '\n', '?');
    return line + '\n';
}

bool matches(const std::string& wanted, const std::string& path) {
    return lies_in(path, wanted) || ::fnmatch(wanted.c_str(), path.c_str(), 0) == 0;
}

// The path was canonical when the run began. A link in it now leads somewhere else.
Fd open_project(const std::string& path) {
    Fd project = open_beneath(open_folder("/").get(), path.substr(1), O_RDONLY | O_DIRECTORY);
    check(static_cast<bool>(project), path);
    return project;
}

}  // namespace

void say(std::string_view line) {
    write_all(STDOUT_FILENO, as_one_line(line));
}

void warn(std::string_view line) {
    write_all(STDERR_FILENO, "cordon: " + as_one_line(line));
}

void warn_of_each(const std::map<std::string, std::string>& reasons, std::string_view prefix) {
    std::size_t shown = 0;
    for (const auto& [path, why] : reasons) {
        if (shown++ == max_lines) return warn("and " + std::to_string(reasons.size() - max_lines) + " more");
        warn(std::string(prefix).append(path).append(": ").append(why));
    }
}

std::string counted(std::size_t number, std::string_view noun) {
    return std::to_string(number) + ' ' + std::string(noun) + (number == 1 ? "" : "s");
}

Session::Session(const Arguments& its_arguments, Places its_places, Baseline its_baseline)
    : arguments(its_arguments),
      run(arguments.one("run")),
      project(arguments.one("project")),
      places(std::move(its_places)),
      baseline(std::move(its_baseline)),
      host(open_project(project)),
      history(arguments.one("store")),
      blobs(places, history.objects()) {}

void Session::open_work() {
    if (arguments.has("patch")) return;
    layer_ = open_layer(arguments.one("store"), Part::changes, places.fresh("layer"));
    work_.emplace(places, baseline, layer_, to_number<std::int64_t>(arguments.one("cut")));
}

bool Session::can_be_taken(const std::string& path) const {
    const Item* item = layer_.find(join_path(store::project, path));
    return item == nullptr || item->fault().empty();
}

Paths Session::chosen(const Versions& earlier) const {
    Paths usual = work().usual_paths(earlier);
    if (!arguments.has("path")) return usual;
    Paths paths;
    for (const std::string& wanted : arguments.all("path")) {
        bool any = false;
        const auto take_if = [&](const std::string& path, bool taken) {
            if (taken) paths.insert(path);
            any = any || taken;
        };
        for (const std::string& path : usual) take_if(path, matches(wanted, path));
        // An ignored file must be named, or an ignored folder that it is in.
        for (const auto& [path, group] : work().ignored) {
            const bool named = path == wanted || (wanted + '/').starts_with(group) || wanted.contains('*');
            take_if(path, named && matches(wanted, path) && !has_reserved_name(path));
        }
        for (const auto& [path, why] : work().left_out) {
            if (path == wanted && !can_be_taken(path))
                throw Trouble{std::string(path).append(" cannot be taken: ").append(why)};
            take_if(path, path == wanted);
        }
        if (!any) throw Trouble{"run " + run + " has no change to " + (wanted.empty() ? "." : wanted)};
    }
    return paths;
}

std::vector<Commits> Session::read_commits() {
    std::vector<Commits> all;
    for (std::size_t number = 0; has_work() && number < baseline.repositories.size(); ++number) {
        Commits commits(places, baseline, number, layer_);
        const std::string& where = baseline.repositories[number].work_tree;
        for (const auto& [name, why] : commits.faults)
            warn(("left out: the commits of " + name).append(" in ").append(where).append(": ").append(why));
        lacks_commits = lacks_commits || !commits.faults.empty();
        for (const std::string& folder : commits.outside_trees)
            warn("the agent made a working tree at " + folder +
                 ", outside the project; only its commits are kept");
        for (const std::string& name : commits.dropped)
            warn("the agent deleted the branch " + name + "; yours stays");
        const auto unjudged =
            std::ranges::find_if(commits.changed, [this](const auto& path) { return !was_judged(path); });
        if (unjudged != commits.changed.end()) {
            warn("left out: the commits in " + where + ", since the policy never saw " + *unjudged);
            lacks_commits = true;
        } else if (!commits.tips.empty()) {
            all.push_back(std::move(commits));
        }
    }
    return all;
}

bool Session::was_judged(const std::string& path) const {
    return !arguments.has("judged") || layer_.judged.contains(path) || MUTATED(apply_judged);
}

void Session::tell_what_stays() const {
    if (arguments.has("path")) return;
    const Versions taken = history.taken();
    std::map<std::string, std::size_t> groups;
    for (const auto& [path, group] : work().ignored) {
        if (!taken.contains(path)) ++groups[group];
    }
    std::map<std::string, std::string> ignored;
    for (const auto& [group, count] : groups) {
        if (has_reserved_name(group)) {
            ignored[group] = "a repository that the agent made, kept for --resume";
        } else if (work().written(group) == nullptr && !group.ends_with('/')) {
            ignored[group] = "the agent removed it, and yours stays";
        } else {
            ignored[group] =
                (group.ends_with('/') ? counted(count, "file") + ", " : "") + "kept for --resume";
        }
    }
    warn_of_each(ignored, "ignored: ");
    warn_of_each(work().left_out, "left out: ");
    const auto is_offered = [this](const auto& left_out) { return can_be_taken(left_out.first); };
    if (!ignored.empty() || std::ranges::any_of(work().left_out, is_offered))
        warn("`cordon apply " + run + " -- PATH` takes one of those");
}

Git Session::operators_git(std::size_t repository) const {
    const Repository& one = baseline.repositories.at(repository);
    return Git::as_operator(places.git, one.work_tree)
        .with("GIT_DIR=" + one.git_dir)
        .with("GIT_WORK_TREE=" + one.work_tree);
}

}  // namespace cordon::workspace
