// The stage: a tmpfs in the cell, on which the host's paths are prepared for bubblewrap to bind.
//
// Whatever is read-only gets inodes of its own, from an overlay or by copying. Locks, leases, file events,
// sockets and FIFOs all hang on inodes, so none of them then leads out of the sandbox.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <map>

#include "inspector/runtime/bubblewrap/owner.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

namespace fs = std::filesystem;

// Where the stage is mounted. Any host has this folder, no grant or project lies beneath it, and bubblewrap
// needs nothing from it.
inline constexpr const char* stage_folder = "/sys";

// Whose permissions the sandbox has on a host path.
enum class As : std::uint8_t { itself, owner };

// Exists only in the cell. Every `source` is a canonical host path; every `place` is a new name on the stage.
class Stage {
public:
    explicit Stage(Ids sandbox);

    // An O_PATH descriptor of a file or folder.
    [[nodiscard]] Fd pin(const fs::path& source) const;
    // The stage covers it.
    [[nodiscard]] int host_sys() const { return host_sys_.get(); }
    // An empty folder that the sandbox never sees.
    [[nodiscard]] fs::path spare_folder();
    // Attaches `source` as `owner`'s id-mapped mount. Nothing if it cannot be, or need not be.
    [[nodiscard]] std::optional<fs::path> attach_owned(int source, Ids owner);

    // Read-only, without the mounts beneath it.
    void view(const fs::path& source, const fs::path& place, As as);
    // Read-only, with the mounts beneath it.
    void view_tree(const fs::path& source, const fs::path& place);
    // The host's own inodes.
    void bind(const fs::path& source, const fs::path& place, As as);
    static void attach(int mount, const fs::path& place);
    // An empty file if `file` is -1.
    static void copy(int file, const fs::path& place, mode_t mode);
    // With those above it. They are the sandbox's, so that bubblewrap can add mount points.
    void make_folder(const fs::path& place) const;

    const Ids user;
    const std::vector<proc::Mount> host_mounts;

private:
    [[nodiscard]] bool overlay(int source, const fs::path& place, std::optional<Ids> owner);
    [[nodiscard]] bool take_from_parent(const fs::path& source, const fs::path& place,
                                        std::optional<Ids> owner);
    void view_file(const fs::path& source, const fs::path& place, As as);
    void rebuild(const fs::path& source, const fs::path& place);
    [[nodiscard]] std::vector<fs::path> mounts_beneath(const fs::path& source) const;

    Fd host_sys_;
    std::map<fs::path, fs::path> parents_;  // Host folders, and the overlay of each.
    std::size_t spares_ = 0;
    off_t copied_ = 0;
};

// Makes one thing at `place`.
using Staged = std::function<void(Stage& stage, const fs::path& place)>;

// Where the cell puts its `index`th.
[[nodiscard]] std::string staged_path(std::size_t index);

void make_read_only(const fs::path& mount);

// First, in a new mount namespace, so that no mount that is made there reaches the host.
void make_mounts_private();

// An O_PATH descriptor, or none and errno. The path was canonical when it was checked, so a link in it now
// means that somebody has swapped a part of it.
[[nodiscard]] Fd open_without_links(int folder, const fs::path& path);

}  // namespace cordon::inspector
