#include "bridge/workspace/merge.hpp"

#include <algorithm>

#include "common/sys/mutation.hpp"

namespace cordon::workspace {
namespace {

bool is_deleted(const Changes& files, const std::string& path) {
    const auto found = files.find(path);
    return found != files.end() && !found->second.after.exists();
}

bool will_be_empty(const Changes& files, int host, const std::string& folder) {
    const auto listing = list_beneath(host, folder);
    return listing && std::ranges::all_of(*listing, [&](const auto& each) {
               const std::string path = join_path(folder, each.first);
               return each.second.is_folder() ? will_be_empty(files, host, path) : is_deleted(files, path);
           });
}

// Why no file can be put there. Empty if one can.
std::string_view obstacle(const Changes& files, int host, const std::string& path) {
    for (std::string folder(parent_of(path)); !folder.empty(); folder = parent_of(folder)) {
        const auto above = stat_beneath(host, folder);
        if (!above || S_ISDIR(above->st_mode) || is_deleted(files, folder)) continue;
        return S_ISLNK(above->st_mode) ? "a folder above it is now a link"
                                       : "a folder above it is now a file";
    }
    const auto about = stat_beneath(host, path);
    if (!about || S_ISREG(about->st_mode) || S_ISLNK(about->st_mode)) return {};
    if (!S_ISDIR(about->st_mode)) return "it is now neither a file nor a folder";
    return will_be_empty(files, host, path) ? "" : "it is now a folder that has other files";
}

std::string_view cause_of_conflict(const Change& agents, const Version& hosts) {
    if (!hosts.exists()) return "you deleted or moved it, and the agent changed it";
    if (!agents.after.exists()) return "you changed it, and the agent deleted or moved it";
    return agents.before.exists() ? "you and the agent changed the same part of it"
                                  : "you and the agent each have a file of this name";
}

}  // namespace

std::string identity_on_host(int host, const std::string& path) {
    const auto about = stat_beneath(host, path);
    return about && !S_ISDIR(about->st_mode) ? identity_of(*about) : "";
}

Merged merge_with_host(const Changes& changes, int host, const Blobs& blobs) {
    Merged merged;
    Paths paths;
    Versions base, theirs;
    for (const auto& [path, change] : changes) {
        paths.insert(path);
        base[path] = change.before;
        theirs[path] = change.after;
        merged.identities[path] = identity_on_host(host, path);
    }
    const Versions ours = blobs.take(host, "", paths);
    const Merge merge = blobs.merge(MUTATED(apply_conflicts) ? ours : base, ours, theirs);
    for (const auto& [path, version] : merge.result) {
        if (version != ours.at(path)) merged.files[path] = {ours.at(path), version};
    }
    for (const std::string& path : merge.conflicts)
        merged.conflicts[path] = cause_of_conflict(changes.at(path), ours.at(path));
    Paths blocked;
    for (const auto& [path, change] : merged.files) {
        const std::string_view why = change.after.exists() ? obstacle(merged.files, host, path) : "";
        if (why.empty()) continue;
        merged.conflicts[path] = why;
        blocked.insert(path);
    }
    for (const std::string& path : blocked) merged.files.erase(path);
    return merged;
}

std::string read_patch(int file) {
    const std::string text = read_all(file, (256 << 20) + 64).value_or("");
    const std::size_t start = text.find('\n') + 1;
    if (text.substr(0, start) != "cordon-changes 1 " + std::to_string(text.size() - start) + '\n')
        throw Trouble{"the stored changes are damaged, or from a newer Cordon"};
    return text.substr(start);
}

Changes changes_of_patch(std::string_view patch, int host, const Blobs& blobs) {
    const Git& git = blobs.git();
    const Job::Result listed = git.attempt({"apply", "--allow-empty", "--numstat", "-z"}, patch);
    Paths paths;
    for (const std::string_view line : split_at(listed.output, '\0'))
        paths.emplace(line.substr(line.find('\t', line.find('\t') + 1) + 1));
    const auto is_fit = [](const std::string& path) {
        return is_plain_path(path) && !has_reserved_name(path);
    };
    if (listed.status != 0 || !std::ranges::all_of(paths, is_fit))
        throw Trouble{"the stored changes are damaged, or from a newer Cordon"};
    if (paths.empty()) return {};

    const Versions before = blobs.take(host, "", paths);
    git.run({"read-tree", blobs.tree_of(before)});
    const Words apply{"apply", "--cached", "--whitespace=nowarn"};
    const Job::Result applied = git.attempt(apply, patch);
    if (applied.status != 0) {
        if (git.attempt({"apply", "--cached", "--check", "--reverse"}, patch).status == 0) return {};
        throw Trouble{"the project has changed where the agent changed it (" + first_line(applied.errors) +
                          "); merge by hand from `cordon diff`",
                      Outcome::conflict};
    }
    Versions after = blobs.versions_in(first_line(git.run({"write-tree"})));
    Changes changes;
    for (const auto& [path, version] : before) changes[path] = {version, after[path]};
    return changes;
}

}  // namespace cordon::workspace
