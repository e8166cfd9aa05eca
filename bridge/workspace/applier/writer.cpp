#include "bridge/workspace/applier/writer.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include <array>
#include <ranges>

namespace cordon::workspace {
namespace {

// Beyond this, one sync of the whole file system is quicker than one for each file.
constexpr std::size_t max_single_syncs = 200;

// A new version, ready beside the place where it goes.
struct Staged {
    std::string temporary;
    // The old file has an owner or a group that we cannot give away, so it is written over instead.
    bool in_place = false;
};

// The same for a path in every process, so that a later one finds it.
std::string temporary_name(const std::string& path) {
    return std::string(marker_name) + '-' + std::to_string(std::hash<std::string>()(path));
}

// There a new file inherits what it would in its own folder.
std::string_view nearest_folder(int host, std::string_view path) {
    do {
        path = parent_of(path);
    } while (!path.empty() && !open_beneath(host, path, O_PATH | O_DIRECTORY));
    return path;
}

void copy_attributes(const Fd& from, const Fd& to) {
    static std::array<char, 1 << 16> names, value;
    const ssize_t size = from ? ::flistxattr(from.get(), names.data(), names.size()) : 0;
    for (const std::string_view name :
         split_at({names.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}, '\0')) {
        const std::string key(name);
        const ssize_t length = ::fgetxattr(from.get(), key.c_str(), value.data(), value.size());
        // Those that only a privileged process may set, such as capabilities, do not outlast a write either.
        if (length >= 0) ::fsetxattr(to.get(), key.c_str(), value.data(), length, 0);
    }
}

mode_t permissions_for(const Version& version, mode_t old) {
    const bool was_executable = (old & S_IXUSR) != 0;
    if (was_executable == (version.mode == Version::Mode::executable)) return old & 0777;
    return was_executable ? old & 0666 : (old & 0777) | S_IXUSR | (old & 0044) >> 2;
}

Staged stage(int host, const std::string& path, const Step& step, Blobs& blobs) {
    const Version& version = step.files.at(path).after;
    Staged staged{join_path(nearest_folder(host, path), temporary_name(path))};
    if (version.mode == Version::Mode::link) {
        make_link(host, staged.temporary, blobs.text_of(version));
        return staged;
    }
    const auto old = stat_beneath(host, path);
    const bool replaces = old && S_ISREG(old->st_mode);
    const bool is_private = replaces || step.permissions.contains(path);
    const mode_t usual = version.mode == Version::Mode::executable ? 0777 : 0666;
    const Fd file =
        open_beneath(host, staged.temporary, O_WRONLY | O_CREAT | O_EXCL, is_private ? 0600 : usual);
    check(static_cast<bool>(file), path);
    blobs.copy_to(version, file.get());
    if (replaces) {
        staged.in_place = ::fchown(file.get(), old->st_uid, old->st_gid) != 0;
        if (staged.in_place) return staged;
        copy_attributes(open_beneath(host, path, O_RDONLY | O_NONBLOCK), file);
    }
    if (is_private)
        check(::fchmod(file.get(),
                       permissions_for(version, replaces ? old->st_mode : step.permissions.at(path))) == 0,
              path);
    return staged;
}

void write_over(int host, const std::string& path, const std::string& temporary) {
    const Fd from = open_beneath(host, temporary, O_RDONLY);
    const Fd to = open_beneath(host, path, O_WRONLY | O_TRUNC);
    check(from && to, path);
    ssize_t sent = 0;
    while ((sent = ::sendfile(to.get(), from.get(), nullptr, 1 << 30)) > 0) {
    }
    check(sent == 0 && ::fsync(to.get()) == 0, path);
}

void put_in_place(int host, const std::string& path, const Version& version, const Staged& staged) {
    if (staged.in_place) {
        const Fd file = open_beneath(host, path, O_WRONLY);
        struct stat about{};
        check(file && ::fstat(file.get(), &about) == 0, path);
        const mode_t mode = permissions_for(version, about.st_mode);
        check(mode == (about.st_mode & 0777) || ::fchmod(file.get(), mode) == 0, path);
        write_over(host, path, staged.temporary);
        return remove_tree(host, staged.temporary);
    }
    const Fd from = open_beneath(host, parent_of(staged.temporary), O_PATH | O_DIRECTORY);
    const Fd to = make_folders(host, parent_of(path), 0777);
    const std::string name(last_name(path));
    check(::renameat(from.get(), temporary_name(path).c_str(), to.get(), name.c_str()) == 0, path);
}

// Only folders go. False if it has anything else.
bool remove_if_empty(int host, const std::string& folder, bool with_inner) {
    for (const auto& [name, entry] :
         with_inner ? list_beneath(host, folder).value_or(Listing()) : Listing()) {
        if (entry.is_folder()) remove_if_empty(host, join_path(folder, name), true);
    }
    const Fd parent = open_beneath(host, parent_of(folder), O_PATH | O_DIRECTORY);
    return parent && ::unlinkat(parent.get(), std::string(last_name(folder)).c_str(), AT_REMOVEDIR) == 0;
}

// Each is a file or a folder. One that is no longer there, or is a link, is covered by the folder above it.
void sync_all(int host, const Paths& paths) {
    if (paths.size() > max_single_syncs) return check(::syncfs(host) == 0, "syncing the project");
    for (const std::string& path : paths) {
        const Fd file = open_beneath(host, path, O_RDONLY | O_NONBLOCK);
        check(!file || ::fsync(file.get()) == 0, path);
    }
}

}  // namespace

void write_files(int host, const Step& step, const std::map<std::string, std::string>& identities,
                 Blobs& blobs) {
    std::map<std::string, Staged> staged;
    Paths temporaries, folders;
    for (const auto& [path, change] : step.files) {
        if (change.after.exists())
            temporaries.insert((staged[path] = stage(host, path, step, blobs)).temporary);
        for (std::string_view folder = path; !folder.empty();) folders.emplace(folder = parent_of(folder));
    }
    sync_all(host, temporaries);

    // Replacing one name of a file changes the ctime that its other hard links show.
    const auto without_ctime = [](const std::string& identity) {
        return identity.substr(0, identity.rfind(' '));
    };
    const auto require_unchanged = [&](const std::string& path) {
        if (without_ctime(identity_on_host(host, path)) != without_ctime(identities.at(path)))
            throw Trouble{path + " has just been changed; try again"};
    };
    for (const auto& [path, change] : step.files) {
        if (change.after.exists()) continue;
        require_unchanged(path);
        const Fd parent = open_beneath(host, parent_of(path), O_PATH | O_DIRECTORY);
        check(parent && ::unlinkat(parent.get(), std::string(last_name(path)).c_str(), 0) == 0, path);
    }
    for (const auto& [path, each] : staged) {
        require_unchanged(path);
        remove_if_empty(host, path, true);
        put_in_place(host, path, step.files.at(path).after, each);
    }
    // As git does, a folder goes with its last file.
    for (const std::string& folder : std::views::reverse(folders)) {
        if (!folder.empty()) remove_if_empty(host, folder, false);
    }
    sync_all(host, folders);
}

void tidy_up(int host, const Changes& files) {
    for (const auto& [path, change] : files) {
        for (std::string_view folder = path; !folder.empty();) {
            folder = parent_of(folder);
            const std::string temporary = join_path(folder, temporary_name(path));
            const auto about = stat_beneath(host, temporary);
            if (!about) continue;
            // A file that was being written over is finished, since half of it is neither version.
            const auto target = stat_beneath(host, path);
            const bool in_place = target && S_ISREG(target->st_mode) && target->st_size < about->st_size &&
                                  (target->st_uid != about->st_uid || target->st_gid != about->st_gid) &&
                                  nanoseconds(target->st_mtim) >= nanoseconds(about->st_mtim);
            if (in_place && read_beneath(host, temporary, *about)
                                .value_or("")
                                .starts_with(read_beneath(host, path, *target).value_or("?")))
                write_over(host, path, temporary);
            remove_tree(host, temporary);
        }
    }
}

}  // namespace cordon::workspace
