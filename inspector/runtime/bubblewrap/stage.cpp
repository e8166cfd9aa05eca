#include "inspector/runtime/bubblewrap/stage.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/config/config.hpp"
#include "inspector/host/kernel_files.hpp"

namespace cordon::inspector {
namespace {

constexpr const char* empty_layer = "/sys/empty";
constexpr off_t max_copied = 256 << 20;

std::string by_descriptor(int fd) {
    return fmt::format("/proc/self/fd/{}", fd);
}

struct stat stat_of(int file) {
    struct stat about{};
    must(::fstat(file, &about), "examine a granted path");
    return about;
}

void make_mount_point(int source, const fs::path& place) {
    const int made = S_ISDIR(stat_of(source).st_mode) ? ::mkdir(place.c_str(), 0755)
                                                      : ::mknod(place.c_str(), S_IFREG | 0444, 0);
    if (made != 0 && errno != EEXIST) refuse("cannot make a mount point: {}", last_error());
}

std::optional<Ids> owner_for(const Fd& source, As as) {
    if (as == As::itself) return std::nullopt;
    const struct stat about = stat_of(source.get());
    return Ids{about.st_uid, about.st_gid};
}

}  // namespace

std::string staged_path(std::size_t index) {
    return fmt::format("{}/{}", stage_folder, index);
}

void make_mounts_private() {
    must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "set up a mount namespace");
}

Fd open_without_links(int folder, const fs::path& path) {
    const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return Fd(static_cast<int>(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
}

void make_read_only(const fs::path& mount) {
    mount_attr change{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    must(::mount_setattr(AT_FDCWD, mount.c_str(), AT_RECURSIVE, &change, sizeof change),
         "make a mount read-only");
}

Stage::Stage(Ids sandbox)
    : user(sandbox),
      host_mounts(own_mounts()),
      host_sys_(must(::open(stage_folder, O_PATH | O_CLOEXEC), "open /sys")) {
    must(::mount("tmpfs", stage_folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"),
         "mount a tmpfs in a namespace");
    must(::mkdir(empty_layer, 0755), "make a folder");
}

Fd Stage::pin(const fs::path& source) const {
    Fd pinned = is_within(source, stage_folder)
                    ? open_without_links(host_sys_.get(), source.lexically_relative(stage_folder))
                    : open_without_links(AT_FDCWD, source);
    must(pinned.get(), "show " + source.string());
    const mode_t mode = stat_of(pinned.get()).st_mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode)) refuse("cannot show {}: it is no file or folder", source.string());
    return pinned;
}

fs::path Stage::spare_folder() {
    const std::string place = fmt::format("{}/spare-{}", stage_folder, spares_++);
    must(::mkdir(place.c_str(), 0755), "make a folder");
    return place;
}

void Stage::make_folder(const fs::path& place) const {
    if (::access(place.c_str(), F_OK) == 0) return;
    make_folder(place.parent_path());
    must(::mkdir(place.c_str(), 0755), "make a folder");
    must(::chown(place.c_str(), user.uid, user.gid), "hand over a folder");
}

void Stage::attach(int mount, const fs::path& place) {
    make_mount_point(mount, place);
    must(::move_mount(mount, "", AT_FDCWD, place.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "attach a mount");
}

std::optional<fs::path> Stage::attach_owned(int source, Ids owner) {
    if (owner.uid == user.uid) return std::nullopt;
    const Fd mount = owned_mount(source, owner, user);
    if (!mount) return std::nullopt;
    fs::path place = spare_folder() / "owned";
    attach(mount.get(), place);
    return place;
}

// An overlay needs two layers, and its top folder has the owner and mode of the first.
bool Stage::overlay(int source, const fs::path& place, std::optional<Ids> owner) {
    const std::optional<fs::path> owned = owner ? attach_owned(source, *owner) : std::nullopt;
    const std::string layers = owned ? fmt::format("lowerdir={}:{}", owned->string(), empty_layer)
                                     : fmt::format("lowerdir={}:{}", empty_layer, by_descriptor(source));
    return ::mount("overlay", place.c_str(), "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, layers.c_str()) ==
           0;
}

// A file cannot be a layer, but it can be bound out of an overlay of its folder.
bool Stage::take_from_parent(const fs::path& source, const fs::path& place, std::optional<Ids> owner) {
    // That overlay would show what the mount covers.
    if (std::ranges::count(host_mounts, source.string(), &proc::Mount::path) != 0) return false;
    const fs::path parent = source.parent_path();
    const fs::path key = owner ? source : parent;
    if (!parents_.contains(key)) {
        const fs::path spare = spare_folder();
        parents_[key] = overlay(pin(parent).get(), spare, owner) ? spare : fs::path();
    }
    if (parents_[key].empty()) return false;
    const Fd entry = open_without_links(AT_FDCWD, parents_[key] / source.filename());
    if (!entry) return false;
    make_mount_point(entry.get(), place);
    must(::mount(by_descriptor(entry.get()).c_str(), place.c_str(), nullptr, MS_BIND, nullptr),
         "show " + source.string());
    return true;
}

void Stage::view_file(const fs::path& source, const fs::path& place, As as) {
    const Fd pinned = pin(source);
    if (take_from_parent(source, place, owner_for(pinned, as))) return;
    const struct stat about = stat_of(pinned.get());
    copied_ += about.st_size;
    if (copied_ > max_copied) {
        refuse("cannot show {}: its folder can have no overlay, and copies are limited to 256 MiB",
               source.string());
    }
    // Root can open anything, so its copy keeps the owner and the mode. Without root, the open decides.
    const bool root = ::geteuid() == 0;
    const Fd file(::open(by_descriptor(pinned.get()).c_str(), O_RDONLY | O_CLOEXEC));
    const fs::path made = spare_folder() / "copy";
    copy(file.get(), made, file ? about.st_mode & 0555 : 0);
    const Ids holder = root && as == As::itself ? Ids{about.st_uid, about.st_gid} : user;
    must(::chown(made.c_str(), holder.uid, holder.gid), "copy " + source.string());
    make_mount_point(pinned.get(), place);
    // With nothing beneath it, a copy is moved; over something, it is mounted.
    if (::rename(made.c_str(), place.c_str()) == 0) return;
    must(::mount(made.c_str(), place.c_str(), nullptr, MS_BIND, nullptr), "show " + source.string());
    make_read_only(place);
}

void Stage::view(const fs::path& source, const fs::path& place, As as) {
    const Fd pinned = pin(source);
    if (!S_ISDIR(stat_of(pinned.get()).st_mode)) return view_file(source, place, as);
    make_mount_point(pinned.get(), place);
    if (!overlay(pinned.get(), place, owner_for(pinned, as)))
        refuse("cannot show {} through an overlay: {}", source.string(), last_error());
}

// Only the nearest: those inside them are theirs to show.
std::vector<fs::path> Stage::mounts_beneath(const fs::path& source) const {
    std::vector<fs::path> all;
    const std::string prefix = source.string() + '/';
    for (const proc::Mount& mount : host_mounts) {
        if (mount.path.starts_with(prefix)) all.emplace_back(mount.path);
    }
    std::ranges::sort(all);
    std::vector<fs::path> nearest;
    for (const fs::path& path : all) {
        if (nearest.empty() || !is_within(path, nearest.back())) nearest.push_back(path);
    }
    return nearest;
}

void Stage::view_tree(const fs::path& source, const fs::path& place) {
    const Fd pinned = pin(source);
    if (!S_ISDIR(stat_of(pinned.get()).st_mode)) return view_file(source, place, As::itself);
    const std::vector<fs::path> beneath = mounts_beneath(source);
    if (beneath.empty()) {
        // The many small folders of /etc share one overlay, as a bind costs less.
        if (source.parent_path() == "/etc" && take_from_parent(source, place, std::nullopt)) return;
        return view(source, place, As::itself);
    }
    make_mount_point(pinned.get(), place);
    if (!overlay(pinned.get(), place, std::nullopt)) return rebuild(source, place);
    for (const fs::path& mount : beneath) {
        std::error_code gone;
        if (fs::is_directory(mount, gone) || fs::is_regular_file(mount, gone))
            view_tree(mount, place / mount.lexically_relative(source));
    }
}

// Without root, a folder that has mounts beneath it cannot be a layer. Its entries are shown one by one.
void Stage::rebuild(const fs::path& source, const fs::path& place) {
    std::error_code error;
    for (fs::directory_iterator entry(source, error), end; entry != end; entry.increment(error)) {
        const fs::path inside = place / entry->path().filename();
        if (entry->is_symlink(error)) {
            fs::copy_symlink(entry->path(), inside, error);
        } else if (entry->is_directory(error) || entry->is_regular_file(error)) {
            view_tree(entry->path(), inside);
        }
        if (error) break;
    }
    if (error) refuse("cannot show {}: {}", source.string(), error.message());
}

void Stage::bind(const fs::path& source, const fs::path& place, As as) {
    const Fd pinned = pin(source);
    const std::optional<Ids> owner = owner_for(pinned, as);
    const std::optional<fs::path> owned = owner ? attach_owned(pinned.get(), *owner) : std::nullopt;
    const std::string from = owned ? owned->string() : by_descriptor(pinned.get());
    make_mount_point(pinned.get(), place);
    must(::mount(from.c_str(), place.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "show " + source.string());
}

void Stage::copy(int file, const fs::path& place, mode_t mode) {
    const Fd made(must(::open(place.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), "copy a file"));
    off_t offset = 0;
    while (file >= 0 && must(::sendfile(made.get(), file, &offset, 1 << 30), "copy a file") > 0) {
    }
}

}  // namespace cordon::inspector
