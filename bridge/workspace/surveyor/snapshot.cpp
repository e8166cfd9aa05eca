#include "bridge/workspace/surveyor/snapshot.hpp"

#include <fcntl.h>

#include <algorithm>

#include "bridge/workspace/files.hpp"
#include "bridge/workspace/surveyor/search.hpp"

namespace cordon::workspace {
namespace {

// Beyond these a file is only remembered, so that a folder of data does not delay the start. If both sides
// change such a file, that is a conflict.
constexpr std::int64_t max_stored_bytes = 128 << 20, max_stored_files = 5000;
constexpr std::int64_t max_untracked_size = 4 << 20;
// What can be copied in the time that nobody notices.
constexpr std::size_t max_still_files = 2000;
constexpr std::int64_t max_still_size = 256 << 10, max_still_bytes = 16 << 20;

}  // namespace

Snapshot::Snapshot(const Places& places, Baseline& baseline, Paths& secrets, bool stores)
    : places_(places),
      baseline_(baseline),
      secrets_(secrets),
      project_(open_folder(baseline.project)),
      files_(make_folder(places.baseline + "/files")),
      bytes_left_(max_stored_bytes),
      files_left_(stores ? max_stored_files : 0) {}

void Snapshot::make_repository(std::size_t number, const std::string& settings, std::string ignored) const {
    const Repository& repository = baseline_.repositories[number];
    const std::string place = places_.index_folder(number);
    std::ignore = Git::create(places_.git, place, repository.formats + settings, {});
    const Fd folder = open_folder(place);
    if (!repository.git_dir.empty()) {
        const Fd own = open_folder(repository.git_dir);
        const Fd common = open_folder(repository.common_dir);
        for (const auto& [name, entry] : list_beneath(own.get(), "").value_or(Listing())) {
            if (entry.type == DT_REG && (name == "index" || name.starts_with("sharedindex.")))
                check(copy_file(own.get(), name, folder.get(), name), join_path(repository.git_dir, name));
            if (const Fd copy = open_beneath(folder.get(), name, O_RDONLY); copy && name.contains("index"))
                ::fchmod(copy.get(), 0644);
        }
        for (const char* name : {"shallow", "info/attributes"})
            std::ignore = copy_file(common.get(), name, folder.get(), name);
        ignored += '\n' + read_file(common.get(), "info/exclude", 1 << 20).value_or("");
    }
    write_file(folder.get(), "info/exclude", ignored);
    if (repository.head.empty()) return;
    if (!repository.formats.contains("reftable"))
        return write_file(folder.get(), "HEAD", repository.head + '\n');
    make_folders(folder.get(), "reftable");
    places_.at_baseline(baseline_, number).run({"update-ref", "--no-deref", "HEAD", repository.head});
}

void Snapshot::add_exception(const std::string& path, bool tracked) {
    const auto about = stat_beneath(project_.get(), path);
    Exception& exception = baseline_.exceptions[path];
    if (exception.kind != Exception::Kind::absent || !about) return;
    if (!S_ISREG(about->st_mode) && !S_ISLNK(about->st_mode)) return;
    exception = {Exception::Kind::known, identity_of(*about)};
    if (files_left_ == 0 ||
        about->st_size > (tracked ? bytes_left_ : std::min(bytes_left_, max_untracked_size)))
        return;
    if (!copy_file(project_.get(), path, files_.get(), path)) return;
    exception.kind = Exception::Kind::stored;
    bytes_left_ -= about->st_size;
    --files_left_;
    // The collector may have another uid. The folders above keep everybody else out.
    if (const Fd copy = open_beneath(files_.get(), path, O_RDONLY))
        ::fchmod(copy.get(), (about->st_mode & 0111) | 0644);
}

Unseen Snapshot::take(std::size_t number, const std::string& settings, std::string ignored) {
    make_repository(number, settings, std::move(ignored));
    const Repository& repository = baseline_.repositories[number];
    const Git git = places_.at_baseline(baseline_, number).with("GIT_LITERAL_PATHSPECS=1");
    Words status{
        "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"};
    if (!lies_in(repository.work_tree, baseline_.project))
        status.insert(status.end(), {"--", path_below(baseline_.project, repository.work_tree)});
    Job comparing = git.start(status);

    // git does not look at a file that is marked as unchanged, and people keep their own settings in those.
    std::map<std::string, bool> unlike;  // With whether it is tracked.
    Unseen unseen;
    Paths tracked_secrets;
    const std::string listing = git.run({"ls-files", "-v", "-z"});
    for (const std::string_view line : split_at(listing, '\0')) {
        std::string path = baseline_.to_project(repository, line.substr(2));
        if (path.starts_with("../") || baseline_.hides(path)) {
            unseen.tracked.emplace(line.substr(2));
            continue;
        }
        if (line[0] != 'H') unlike[path] = true;
        if (secrets_.contains(path)) tracked_secrets.insert(path);
        tracked_.push_back(std::move(path));
    }
    std::map<std::string, bool> staged;  // With whether it is new.
    const std::string differences = comparing.finish();
    for (const std::string_view line : split_at(differences, '\0')) {
        // A repository inside this one has a baseline of its own.
        if (!line.ends_with('/')) unlike[baseline_.to_project(repository, line.substr(3))] = line[0] != '?';
        if (line[0] != ' ' && line[0] != '?') staged.emplace(line.substr(3), line[0] == 'A');
    }

    for (const std::string& path : tracked_secrets) {
        if (!unlike.contains(path) && is_example(project_.get(), path)) {
            secrets_.erase(path);
        } else {
            unseen.tracked.insert(baseline_.to_repository(repository, path));
        }
    }
    for (const auto& [name, is_new] : staged) {
        if (unseen.tracked.contains(name)) unseen.staged.insert(name);
        if (is_new) unseen.tracked.erase(name);
    }
    for (const bool tracked : {true, false}) {
        for (const auto& [path, is_tracked] : unlike) {
            if (is_tracked != tracked || secrets_.contains(path) || baseline_.hides(path)) continue;
            if (is_plain_path(path) && !has_reserved_name(path)) add_exception(path, tracked);
        }
    }
    if (!std::ranges::is_sorted(tracked_)) std::ranges::sort(tracked_);
    return unseen;
}

Paths Snapshot::files_to_hold_still() const {
    Paths paths;
    for (const auto& [path, exception] : baseline_.exceptions) {
        if (exception.kind == Exception::Kind::stored) paths.insert(path);
    }
    if (paths.size() > max_still_files) return {};
    if (paths.size() + tracked_.size() <= max_still_files) paths.insert(tracked_.begin(), tracked_.end());
    std::int64_t bytes = 0;
    std::erase_if(paths, [this, &bytes](const std::string& path) {
        const auto about = stat_beneath(project_.get(), path);
        if (!about || S_ISDIR(about->st_mode) || about->st_size > max_still_size) return true;
        return (bytes += about->st_size) > max_still_bytes;
    });
    return paths;
}

bool Snapshot::has_any(const std::string& path) const {
    const std::string inside = path + '/';
    const auto tracked = std::ranges::lower_bound(tracked_, inside);
    const auto other = baseline_.exceptions.lower_bound(inside);
    return std::ranges::binary_search(tracked_, path) || baseline_.exceptions.contains(path) ||
           (tracked != tracked_.end() && tracked->starts_with(inside)) ||
           (other != baseline_.exceptions.end() && other->first.starts_with(inside));
}

}  // namespace cordon::workspace
