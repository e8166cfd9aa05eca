#include "inspector/runtime/bubblewrap/workspace_layers.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <array>

#include "common/files/tree.hpp"
#include "common/protocol/collection.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

bool is_excluded(const Original& original, const std::string& path, const Entry& entry) {
    return original.excluded.verdict(join_path(original.prefix, path), entry.is_folder()).value_or(false);
}

void check_step(bool done, const Original& original, std::string_view path) {
    if (done) return;
    if (errno == ENOSPC) {
        refuse(
            "a copy of {} does not fit in workspace.size; raise it, exclude large folders, or set "
            "workspace.method = \"overlay\"",
            original.name);
    }
    refuse("cannot put {}/{} into the workspace: {}; exclude it", original.name, path, last_error());
}

// An access time of zero lets the collector pass over the files that were never opened.
bool take_attributes(int tree, const std::string& path, const struct stat& about, Ids agent) {
    const std::array times{timespec{}, about.st_mtim};
    const char* name = path.empty() ? "." : path.c_str();
    return ::fchownat(tree, name, agent.uid, agent.gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           ::utimensat(tree, name, times.data(), AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISLNK(about.st_mode) || ::fchmodat(tree, name, about.st_mode & 0777, 0) == 0);
}

void make_mask_folders(int mask, std::string_view folder) {
    if (folder.empty() || stat_beneath(mask, folder)) return;
    make_mask_folders(mask, parent_of(folder));
    must(::mkdirat(mask, std::string(folder).c_str(), 0700), "hide an excluded file");
}

void white_out(int mask, const std::string& path) {
    make_mask_folders(mask, parent_of(path));
    must(::mknodat(mask, path.c_str(), S_IFCHR, 0), "hide an excluded file");
}

void mask_folder(const Original& original, int mask, const std::string& folder) {
    if (!original.excluded.reaches_into(join_path(original.prefix, folder))) return;
    const auto listing = list_beneath(original.folder, folder);
    check_step(listing || !folder.empty(), original, folder);
    // What cannot be searched is hidden whole.
    if (!listing) return white_out(mask, folder);
    for (const auto& [name, entry] : *listing) {
        const std::string path = join_path(folder, name);
        if (is_excluded(original, path, entry)) {
            white_out(mask, path);
        } else if (entry.is_folder()) {
            mask_folder(original, mask, path);
        }
    }
    // An overlay's folder has the attributes of its topmost layer.
    if (!stat_beneath(mask, folder)) return;
    const auto about = stat_beneath(original.folder, folder);
    check_step(about && take_attributes(mask, folder, *about, original.agent), original, folder);
}

// Holes stay holes.
bool copy_data(int from, int to, const struct stat& about) {
    const bool sparse = about.st_blocks * 512 < about.st_size;
    for (off_t at = 0; at < about.st_size;) {
        if (sparse) at = ::lseek(from, at, SEEK_DATA);
        if (at < 0) break;
        const off_t end = sparse ? ::lseek(from, at, SEEK_HOLE) : about.st_size;
        if (end < 0 || (sparse && ::lseek(to, at, SEEK_SET) < 0)) return false;
        const ssize_t sent = ::sendfile(to, from, &at, end - at);
        if (sent < 0) return false;
        if (sent == 0) break;
    }
    return !sparse || ::ftruncate(to, about.st_size) == 0;
}

class Copier {
public:
    Copier(const Original& original, int target) : original_(original), target_(target) {}

    void copy_folder(const std::string& folder, const Listing& listing);

    std::string manifest;

private:
    // False with errno set.
    [[nodiscard]] bool copy_entry(const std::string& path, const struct stat& about);
    void record(const std::string& path);

    const Original& original_;
    int target_;
};

bool Copier::copy_entry(const std::string& path, const struct stat& about) {
    if (S_ISDIR(about.st_mode)) {
        const auto listing = list_beneath(original_.folder, path);
        if (!listing || ::mkdirat(target_, path.c_str(), 0700) != 0) return false;
        copy_folder(path, *listing);
        return true;
    }
    if (S_ISLNK(about.st_mode)) {
        const auto link = read_beneath(original_.folder, path, about);
        return link && ::symlinkat(link->c_str(), target_, path.c_str()) == 0;
    }
    const Fd from = open_beneath(original_.folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!from) return false;
    const Fd to = open_beneath(target_, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return to && copy_data(from.get(), to.get(), about);
}

void Copier::record(const std::string& path) {
    struct stat made{};
    check_step(::fstatat(target_, path.c_str(), &made, AT_SYMLINK_NOFOLLOW) == 0, original_, path);
    const collection::ManifestEntry entry{made.st_ino, IFTODT(made.st_mode),
                                          static_cast<std::uint32_t>(path.size())};
    manifest.append(reinterpret_cast<const char*>(&entry), sizeof entry).append(path);
}

void Copier::copy_folder(const std::string& folder, const Listing& listing) {
    for (const auto& [name, entry] : listing) {
        const std::string path = join_path(folder, name);
        if (is_excluded(original_, path, entry) || (!entry.is_folder() && !entry.has_content())) continue;
        errno = ENAMETOOLONG;
        check_step(is_plain_path(path), original_, path);
        const auto about = stat_beneath(original_.folder, path);
        const bool copied = about && copy_entry(path, *about);
        if (!copied && (errno == EACCES || errno == ENOENT)) continue;
        check_step(copied && take_attributes(target_, path, *about, original_.agent), original_, path);
        record(path);
    }
}

}  // namespace

void write_mask(const Original& original, int mask) {
    mask_folder(original, mask, "");
}

std::string write_copy(const Original& original, int target) {
    const auto listing = list_beneath(original.folder, "");
    check_step(listing.has_value(), original, "");
    Copier copier(original, target);
    copier.copy_folder("", *listing);
    return std::move(copier.manifest);
}

}  // namespace cordon::inspector
