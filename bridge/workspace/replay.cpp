#include "bridge/workspace/replay.hpp"

#include <algorithm>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {
namespace {

bool is_ancestor(const Git& git, const std::string& older, const std::string& newer) {
    return older.empty() || git.attempt({"merge-base", "--is-ancestor", older, newer}).status == 0;
}

std::string merged_tree(const Git& git, const std::string& ours, const std::string& theirs) {
    const Job::Result done = git.attempt({"merge-tree", "--write-tree", "--allow-unrelated-histories", "-z",
                                          "--name-only", "--no-messages", ours, theirs});
    const std::vector<std::string_view> fields = split_at(done.output, '\0');
    if (done.status == 0) return std::string(fields.at(0));
    if (fields.size() < 2) throw Trouble{"git: " + first_line(done.errors)};
    throw Trouble{std::string(fields[1]) +
                      ": one of the agent's commits conflicts with yours. Nothing was applied; "
                      "take the work with --branch NAME, and merge that",
                  Outcome::conflict};
}

std::string make_again(const Git& git, const std::string& commit, const std::string& parent,
                       const std::string& onto) {
    // With the same parent, the two have just that for the base of their merge.
    const std::string ours =
        first_line(git.run({"commit-tree", onto + "^{tree}", "-p", parent, "-m", "base"}));
    const std::string about =
        git.run({"log", "-1", "--date=raw", "--pretty=format:%an%x00%ae%x00%ad%x00%B%x00", commit});
    const std::vector<std::string_view> fields = split_at(about, '\0');
    return first_line(git.with("GIT_AUTHOR_NAME=" + std::string(fields.at(0)))
                          .with("GIT_AUTHOR_EMAIL=" + std::string(fields.at(1)))
                          .with("GIT_AUTHOR_DATE=@" + std::string(fields.at(2)))
                          .run({"commit-tree", merged_tree(git, ours, commit), "-p", onto}, fields.at(3)));
}

}  // namespace

Git with_identity(const Git& git, const Git& operators) {
    // As "Name <address> time zone".
    std::string who = operators.ask({"var", "GIT_COMMITTER_IDENT"});
    if (!who.contains(" <")) who = "Cordon <>";
    const std::size_t open = who.find(" <");
    const std::string name = who.substr(0, open);
    const std::string address = who.substr(open + 2, who.find('>') - open - 2);
    return git.with("GIT_AUTHOR_NAME=" + name)
        .with("GIT_AUTHOR_EMAIL=" + address)
        .with("GIT_COMMITTER_NAME=" + name)
        .with("GIT_COMMITTER_EMAIL=" + address);
}

std::string replay(const Git& git, const std::string& since, const std::string& head, const std::string& onto,
                   const std::string& run) {
    if (is_ancestor(git, onto, head)) return head;
    if (is_ancestor(git, head, onto)) return onto;
    if (!is_ancestor(git, since, head)) {
        throw Trouble{
            "the agent rewrote its history, or went on from another branch. Nothing was applied; take the "
            "work with --branch NAME"};
    }
    Words command{"rev-list", "--reverse", "--topo-order", "--parents", head, '^' + onto};
    if (!since.empty()) command.push_back('^' + since);
    const std::string listing = git.run(command);
    const std::vector<std::string_view> lines = split_at(listing, '\n');
    if (!std::ranges::all_of(lines,
                             [](std::string_view line) { return std::ranges::count(line, ' ') == 1; })) {
        return first_line(git.run(
            {"commit-tree", merged_tree(git, onto, head), "-p", onto, "-p", head, "-m", "Merge run " + run}));
    }
    std::string tip = onto;
    for (const std::string_view line : lines) {
        const std::size_t space = line.find(' ');
        tip = make_again(git, std::string(line.substr(0, space)), std::string(line.substr(space + 1)), tip);
    }
    return tip;
}

}  // namespace cordon::workspace
