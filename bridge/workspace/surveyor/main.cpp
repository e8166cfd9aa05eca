// The surveyor, `cordon-bridge survey`: before the agent starts, records the project's state, which is called
// the baseline, and prepares what the agent will see.
//
// Holds:          the project, read-only, as its owner; the new run's store; git. It starts able to read any
//                 file of that owner's, since git's settings may be anywhere. `narrow_reach` ends that.
// If compromised: can show the agent other files of that owner's, and change their modes and times.
//
// Its findings are records on stdout: "repository" and its folder outside the project; "show" and a source
// and a target; "secret" and a path that it hid; "tracked" and a forbidden path that git would show; "notice"
// and a sentence.
#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>

#include "bridge/workspace/files.hpp"
#include "bridge/workspace/role.hpp"
#include "bridge/workspace/surveyor/discover.hpp"
#include "bridge/workspace/surveyor/resume.hpp"
#include "bridge/workspace/surveyor/search.hpp"
#include "bridge/workspace/surveyor/view.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::workspace {
namespace {

namespace slot = surveyor_slot;

Reach own_folders(const Arguments& arguments) {
    Reach reach;
    reach.git(arguments.one("git")).write(arguments.one("store"));
    reach.write(slot::layers).write(slot::masked).write(slot::settings);
    return reach;
}

// Up to here git has read settings, which may be anywhere. From here on it reads indexes and objects.
void narrow_reach(const Arguments& arguments, const Baseline& baseline) {
    Reach reach = own_folders(arguments);
    reach.read(arguments.one("earlier"));
    for (const Repository& each : baseline.repositories) reach.read(each.work_tree).read(each.common_dir);
    for (const Store& each : baseline.stores) reach.read(each.source);
    reach.enforce();
}

// The folders of objects, and the files above the project without which git would see it otherwise.
void list_shown(const Baseline& baseline, std::string& findings) {
    const auto show = [&findings](const std::string& source, const std::string& target, mode_t type) {
        struct stat about{};
        if (::lstat(source.c_str(), &about) == 0 && (about.st_mode & S_IFMT) == type)
            append_record(findings, {"show", source, target});
    };
    for (const auto& [source, target] : baseline.stores) {
        show(source, target, S_IFDIR);
        // Git LFS looks for its files beside each folder that git borrows from.
        show(join_path(parent_of(source), "lfs/objects"), join_path(parent_of(target), "lfs/objects"),
             S_IFDIR);
    }
    if (!baseline.outside.empty()) append_record(findings, {"repository", baseline.outside});
    const std::string& top = baseline.repositories[0].work_tree;
    for (std::string_view folder = parent_of(baseline.project); lies_in(folder, top);
         folder = parent_of(folder)) {
        for (const char* name : {".git", ".gitignore", ".gitattributes"})
            show(join_path(folder, name), join_path(folder, name), S_IFREG);
    }
}

// The agent gets a git folder of its own in place of each of the project's.
void hide_git_folders(Baseline& baseline, const Search& search, Found& found) {
    const Fd project = open_folder(baseline.project);
    for (const Repository& each : baseline.repositories) {
        const std::string dot_git = baseline.to_project(each, ".git");
        if (lies_in(each.common_dir, baseline.project)) {
            baseline.hidden.insert(path_below(each.common_dir, baseline.project));
        } else if (each.git_dir.empty() && stat_beneath(project.get(), dot_git + "/config")) {
            found.secrets.insert(dot_git + "/config");
            search_git_folder(project.get(), dot_git, search, found.secrets);
        }
    }
    std::erase_if(found.secrets, [&baseline](const std::string& path) { return baseline.hides(path); });
}

// The project shows through the overlay as it changes, and these are what people add in mid-run.
Paths likely_later(int project, const Search& search) {
    Paths names;
    for (const char* name : {".env", ".env.local", ".env.development.local", ".env.production.local"}) {
        if (!stat_beneath(project, name) && !search.include.covers(name, false)) names.insert(name);
    }
    return names;
}

// Hiding a file is not enough for the organisation's patterns, since `git show` prints what git tracks.
void name_forbidden(const Arguments& arguments, const Baseline& baseline, const Repository& repository,
                    const Unseen& unseen, std::string& findings) {
    const Patterns forbidden(arguments.all("forbid"));
    for (const std::string& tracked : unseen.tracked) {
        const std::string path = baseline.to_project(repository, tracked);
        if (forbidden.covers(path.starts_with("../") ? tracked : path, false))
            return append_record(findings, {"tracked", path});
    }
}

void resume(const Arguments& arguments, const Resume& into) {
    try {
        if (arguments.has("patch")) into.from_patch(STDIN_FILENO);
        if (arguments.has("earlier"))
            into.from_store(arguments.one("earlier"), to_number<std::int64_t>(arguments.one("cut")));
    } catch (const Trouble& trouble) {
        // Its message may name one of the agent's files.
        throw Trouble{"the earlier run's work cannot be restored; `cordon diff` of that run says why",
                      trouble.outcome};
    }
}

}  // namespace

int survey(const Arguments& arguments) {
    become_owner(arguments);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    own_folders(arguments).read("/").enforce();
    install_filter();
    ::umask(022);

    const std::string store = arguments.one("store");
    const Places places{arguments.one("git"), join_path(store, store::baseline),
                        join_path(store, store::scratch)};
    make_folder(places.baseline);
    make_folder(places.scratch);
    Baseline baseline{.project = arguments.one("project"), .started = time_now()};
    const Fd project = open_folder(baseline.project);
    const bool is_copy = arguments.has("copy");
    const Search search{Patterns(MUTATED(workspace_exclude) ? Words() : arguments.all("exclude")),
                        Patterns(arguments.all("include")), arguments.has("rootless") && !is_copy};
    Found found = search_project(project.get(), search);
    Discovered discovered = discover(places, found.with_git, baseline);
    write_file(slot::settings, "config", discovered.settings[0].for_agent_elsewhere());
    for (const char* name : {"ignore", "attributes"})
        write_file(slot::settings, name, discovered.settings[0].operators_file(name));
    const std::string operators_ignored = discovered.settings[0].operators_file("ignore");
    narrow_reach(arguments, baseline);

    baseline.hidden = found.excluded;
    hide_git_folders(baseline, search, found);
    Snapshot snapshot(places, baseline, found.secrets, arguments.has("keep"));
    std::vector<Unseen> unseen;
    unseen.reserve(baseline.repositories.size());
    for (std::size_t i = 0; i < baseline.repositories.size(); ++i)
        unseen.push_back(snapshot.take(i, discovered.settings[i].for_comparing(), operators_ignored));
    baseline.hidden.insert(found.secrets.begin(), found.secrets.end());

    mirror_folders(project.get(), "", slot::layers, store::project);
    if (is_copy) {
        copy_project(baseline, slot::layers, slot::masked);
    } else {
        found.foreign.merge(snapshot.files_to_hold_still());
        write_mask(baseline, found.foreign, slot::masked);
        for (const std::string& name : likely_later(project.get(), search))
            make_whiteout(slot::masked, join_path(store::project, name));
    }
    std::string findings;
    const bool shows_git = !search.exclude.covers(".git", true);
    for (std::size_t i = 0; i < baseline.repositories.size() && shows_git; ++i) {
        const Repository& each = baseline.repositories[i];
        const std::string dot_git = baseline.to_project(each, ".git");
        if (each.git_dir.empty() || found.excluded.contains(dot_git)) continue;
        name_forbidden(arguments, baseline, each, unseen[i], findings);
        PrivateRepository{places, baseline, i, slot::layers}.make(discovered.settings[i], unseen[i], search);
        if (discovered.settings[i].had_credential)
            append_record(findings, {"secret", "the logins in " + dot_git + "/config"});
    }
    resume(arguments, {places, baseline, snapshot, slot::layers, is_copy, discovered.notices});
    baseline.write(open_folder(places.baseline).get());
    remove_tree(open_folder(store).get(), store::scratch);

    if (shows_git) list_shown(baseline, findings);
    for (const std::string& path : found.secrets) append_record(findings, {"secret", path});
    for (const std::string& notice : discovered.notices) append_record(findings, {"notice", notice});
    check(write_all(STDOUT_FILENO, findings), "the findings");
    return 0;
}

}  // namespace cordon::workspace
