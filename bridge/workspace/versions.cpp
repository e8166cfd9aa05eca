// What each path held when the agent was given it, and what it holds in the agent's layer.
#include <optional>

#include "bridge/workspace/work.hpp"

namespace cordon::workspace {
namespace {

// It stands for a version that is no longer to be had. It equals no other, so nothing is overwritten.
constexpr std::string_view lost_version = "Cordon has no copy of this file as it was when the run began.\n";

// git may keep a file with other line ends than the project has it. Where both sides have those, so had the
// base.
Version with_line_ends_of(const Blobs& blobs, const Version& base, const Version& ours,
                          const Version& theirs) {
    const auto has_crlf = [&blobs](const Version& version) {
        return blobs.start_of(version).contains("\r\n");
    };
    if (!theirs.exists() || base.mode == Version::Mode::link || blobs.start_of(base).contains('\0'))
        return base;
    const bool crlf = has_crlf(ours);
    if (has_crlf(theirs) != crlf || has_crlf(base) == crlf) return base;
    std::string text;
    for (const char letter : blobs.text_of(base)) {
        if (letter == '\n' && crlf) text += '\r';
        if (letter == '\n' && !crlf && text.ends_with('\r')) text.pop_back();
        text += letter;
    }
    return {base.mode, blobs.take_text(text).id};
}

}  // namespace

// Moving a folder changes the time of that folder alone, so each one above the file counts too.
bool Work::predates_the_run(const std::string& path) const {
    for (std::string_view each = path; !each.empty(); each = parent_of(each)) {
        const auto about = stat_beneath(host.get(), each);
        if (!about || nanoseconds(about->st_ctim) >= baseline.started) return false;
    }
    return true;
}

// For the paths that no index describes.
Versions Work::before_of_exceptions(const Blobs& blobs, const Paths& paths) const {
    Paths stored, on_host, lost;
    for (const std::string& path : paths) {
        const auto exception = baseline.exceptions.find(path);
        if (exception == baseline.exceptions.end()) {
            if (ignored.contains(path) && !baseline.hides(path) && predates_the_run(path))
                on_host.insert(path);
        } else if (exception->second.kind == Exception::Kind::stored) {
            stored.insert(path);
        } else if (exception->second.kind == Exception::Kind::known) {
            const auto about = stat_beneath(host.get(), path);
            (about && identity_of(*about) == exception->second.identity ? on_host : lost).insert(path);
        }
    }
    Versions before = blobs.take(open_folder(places.baseline).get(), "files", stored);
    before.merge(blobs.take(host.get(), "", on_host));
    const Version stand_in = lost.empty() ? Version() : blobs.take_text(lost_version);
    for (const std::string& path : lost) before[path] = stand_in;
    return before;
}

// As git would write them, with their line ends but with no filter.
Versions Work::checked_out(const Blobs& blobs, const Paths& paths) const {
    if (paths.empty()) return {};
    std::map<std::size_t, std::string> wanted;
    for (const std::string& path : paths) {
        const std::size_t number = tracked_.at(path).repository;
        wanted[number] += baseline.to_repository(baseline.repositories[number], path) + '\0';
    }
    const std::string top = places.fresh("before");
    const Fd folder = make_folder(top);
    const std::string& outer = baseline.repositories[0].work_tree;
    for (const auto& [number, names] : wanted) {
        const std::string place = join_path(top, path_below(baseline.repositories[number].work_tree, outer));
        // It goes on after a file whose object the operator has pruned.
        const Job::Result done = places.at_baseline(baseline, number)
                                     .attempt({"checkout-index", "--prefix=" + place + '/',
                                               "--ignore-skip-worktree-bits", "-z", "--stdin"},
                                              names);
        if (done.errors.contains("No space left") || done.errors.contains("unable to write"))
            throw Trouble{"git: " + first_line(done.errors), Outcome::no_room};
    }
    Versions versions = blobs.take(folder.get(), path_below(baseline.project, outer), paths);
    for (auto& [path, version] : versions) {
        if (!version.exists()) version = blobs.take_text(lost_version);
    }
    return versions;
}

Paths Work::changed_on_host() const {
    Paths changed;
    for (std::size_t number = 0; number < baseline.repositories.size(); ++number) {
        const std::string listing =
            places.at_baseline(baseline, number)
                .run({"-c", "core.fileMode=true", "-c", "core.trustctime=true", "-c",
                      "core.checkStat=default", "diff-files", "--name-only", "-z", "--ignore-submodules"});
        for (const std::string_view name : split_at(listing, '\0'))
            changed.insert(baseline.to_project(baseline.repositories[number], name));
    }
    return changed;
}

Changes Work::compare(const Blobs& blobs, const Paths& paths) const {
    Paths tracked, others, in_layer;
    for (const std::string& path : paths) {
        (tracked_.contains(path) ? tracked : others).insert(path);
        if (written(path) != nullptr) in_layer.insert(path);
    }
    Versions before = before_of_exceptions(blobs, others);
    Versions after = blobs.take(layer.root.get(), store::project, in_layer);

    // A clean file need not be what git would write: a filter such as Git LFS or other line ends may stand
    // between them. For as long as the host's file is untouched, it shows better what the agent was given.
    const Versions as_checked_out = checked_out(blobs, tracked);
    const Versions on_host = blobs.take(host.get(), "", tracked);
    std::optional<Paths> host_changed;
    for (const auto& [path, version] : as_checked_out) {
        before[path] = version;
        if (on_host.at(path) == version || !on_host.at(path).exists()) continue;
        if (!host_changed) host_changed = changed_on_host();
        if (host_changed->contains(path)) {
            if (after[path] != on_host.at(path))
                before[path] = with_line_ends_of(blobs, version, on_host.at(path), after[path]);
            continue;
        }
        before[path] = on_host.at(path);
        // The agent's git wrote it without the filter. To git that is no change, and so it is none to us.
        if (after[path] == version) after[path] = before[path];
    }

    Changes changes;
    for (const std::string& path : paths) {
        const bool unseen = written(path) == nullptr && !covers(path);
        changes[path] = {before[path], unseen ? before[path] : after[path]};
    }
    return changes;
}

}  // namespace cordon::workspace
