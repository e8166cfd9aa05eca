#include "inspector/workspace/layers.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <csignal>

#include "common/protocol/workspace.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/runtime/bubblewrap/cell.hpp"
#include "inspector/runtime/bubblewrap/stage.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

namespace store = workspace::store;

constexpr std::uint64_t default_in_memory = std::uint64_t{2} << 30, default_on_disk = std::uint64_t{32} << 30;
constexpr std::uint64_t settings_size = 4 << 20;
constexpr std::uint64_t for_reading = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC;
constexpr int child_failed = 100;

std::string make_place(const std::string& folder, std::string_view name) {
    std::string place = fmt::format("{}/{}", folder, name);
    if (::mkdir(place.c_str(), 0755) != 0 && errno != EEXIST) must(-1, "make a folder for the workspace");
    return place;
}

std::string on_stage(std::string_view name) {
    return make_place(stage_folder, name);
}

std::string mount_memory(std::string place, std::uint64_t size) {
    // Empty files take no room, so their number has a cap of its own.
    const std::string options = fmt::format("mode=755,size={},nr_inodes={}", size, size / 1024 + 1024);
    must(::mount("tmpfs", place.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, options.c_str()),
         "mount a tmpfs in a namespace");
    return place;
}

void hand_over(const std::string& place, std::uint64_t attributes, const Fd& slot) {
    const Fd mount(
        must(::open_tree(AT_FDCWD, place.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "detach a mount"));
    mount_attr change{.attr_set = attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
    must(::mount_setattr(mount.get(), "", AT_EMPTY_PATH, &change, sizeof change), "restrict a mount");
    must(::dup3(mount.get(), slot.get(), O_CLOEXEC), "hand over a mount");
}

std::string attach_on_stage(const Fd& mount, std::string_view name) {
    std::string place = on_stage(name);
    must(::move_mount(mount.get(), "", AT_FDCWD, place.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "attach a mount");
    return place;
}

Fd pin_folder(const fs::path& source) {
    Fd folder = open_without_links(AT_FDCWD, source);
    must(folder.get(), "open " + source.string());
    return folder;
}

Ids owner_of(const Fd& folder) {
    struct stat about{};
    must(::fstat(folder.get(), &about), "examine a folder");
    return {about.st_uid, about.st_gid};
}

// A mount of the folder in which its owner's files are `user`'s. Empty if its file system has no such mounts.
Fd mount_as_own(const fs::path& folder, Ids user) {
    const Fd source = pin_folder(folder);
    if (::geteuid() == 0) return owned_mount(source.get(), owner_of(source), user);
    return Fd(::open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH));
}

// Changes the owner of a whole tree. The surveyor has made it as the project's owner, and has ended.
void give_tree(const std::string& top, Ids to) {
    if (::geteuid() != 0) return;
    must(::lchown(top.c_str(), to.uid, to.gid), "hand over a folder");
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top))
        must(::lchown(entry.path().c_str(), to.uid, to.gid), "hand over a file");
}

// The stored layer must stand alone, so it gets whole files and no redirects. With `volatile`, neither a
// copy-up nor the agent's end waits for the disk.
bool mount_overlay(const std::string& lower, const std::string& layers, const char* name,
                   const std::string& place) {
    const std::string upper = make_place(layers, name);
    const std::string work =
        make_place(make_place(layers, store::overlay), fs::path(place).filename().string());
    const std::string options =
        fmt::format("userxattr,volatile,xino=off,index=off,metacopy=off,lowerdir={},upperdir={},workdir={}",
                    lower, upper, work);
    struct statvfs mounted{};
    // Without extended attributes, or a folder to work in, the mount succeeds and fails later in odd ways.
    const bool serves = ::setxattr(work.c_str(), "user.cordon", "", 0, 0) == 0 &&
                        ::mount("overlay", place.c_str(), "overlay", 0, options.c_str()) == 0 &&
                        ::statvfs(place.c_str(), &mounted) == 0 &&
                        (mounted.f_flag & (ST_RDONLY | ST_NOEXEC)) == 0;
    // The kernel makes these with no permissions, which would keep their owner from removing the run.
    for (const char* inner : {"/work", "/work/incompat", "/work/incompat/volatile"})
        ::chmod((work + inner).c_str(), 0700);
    return serves;
}

bool can_overlay(const std::string& lower, const std::string& layers, std::string_view trial) {
    const std::string place = on_stage(trial);
    const bool mounted = mount_overlay(lower, layers, "overlay-trial", place);
    ::umount2(place.c_str(), 0);
    ::rmdir((layers + "/overlay-trial").c_str());
    return mounted;
}

}  // namespace

std::uint64_t size_limit(const Config& config, Layers::Kind kind) {
    return config.workspace.size.value_or(kind == Layers::Kind::disk ? default_on_disk : default_in_memory);
}

// A process cannot leave a user namespace again, so a child does the work. It shares our descriptor table,
// and hands each mount over by putting it there.
int Layers::in_namespace(const std::function<int()>& work) const {
    const bool root = ::geteuid() == 0;
    const Fd log = make_memory_file();
    Command command;
    command.namespaces = CLONE_FILES | CLONE_NEWNS | (root ? 0 : CLONE_NEWUSER);
    command.prepare = [&] {
        try {
            must(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to the inspector");
            if (!root) map_own_ids(agent_.uid, agent_.gid);
            ::umask(0);
            make_mounts_private();
            mount_memory(stage_folder, settings_size);
            ::_exit(work());
        } catch (const Failure& failure) {
            write_all(log.get(), failure.message);
        } catch (const fs::filesystem_error& error) {
            write_all(log.get(), error.code().message());
        }
        ::_exit(child_failed);
    };
    std::optional<Process> maker;
    try {
        maker.emplace(command);
    } catch (const Failure& failure) {
        refuse("{}; {}", failure.message, sandbox_advice(failure.message));
    }
    waiter_.await(maker->pidfd());
    if (const int status = maker->status().value(); status < child_failed) return status;
    const std::string cause = content_of(log);
    if (cause.empty())
        refuse("the process that prepares the workspace was killed; look for a lack of memory");
    if (cause.contains(';')) refuse("{}", cause);
    refuse("{}; {}", cause, sandbox_advice(cause));
}

// The project itself, if it can be a layer in which the agent has its owner's rights.
std::optional<std::string> Layers::host_layer() const {
    const fs::path& path = config_.workspace.path;
    if (path.empty()) return on_stage("empty");
    const auto is_inside = [&path](const proc::Mount& mount) {
        return mount.path.starts_with(path.string() + "/");
    };
    // A layer does not show the mounts beneath it.
    if (std::ranges::any_of(own_mounts(), is_inside)) return std::nullopt;
    const Fd mount = mount_as_own(path, agent_);
    if (!mount) return std::nullopt;
    return attach_on_stage(mount, "host");
}

// At "layers" on the stage. What the agent writes there is the store's owner's on the disk.
bool Layers::attach_store() const {
    const Fd mount = mount_as_own(store_, agent_);
    struct statvfs about{};
    // The agent must be able to run what it builds.
    if (!mount || ::fstatvfs(mount.get(), &about) != 0 || (about.f_flag & ST_NOEXEC) != 0) return false;
    attach_on_stage(mount, "layers");
    return true;
}

Layers::Kind Layers::prepare(bool may_use_disk) const {
    const Workspace& workspace = config_.workspace;
    const Ids owner = owner_of(pin_folder(store_));
    const auto for_surveyor = [&owner](const std::string& place, const Fd& slot) {
        must(::chown(place.c_str(), owner.uid, owner.gid), "hand over a folder");
        hand_over(place, 0, slot);
    };
    const std::uint64_t in_memory = size_limit(config_, Kind::memory);
    for_surveyor(mount_memory(on_stage("masked"), in_memory), masked);
    for_surveyor(mount_memory(on_stage("settings"), settings_size), settings);

    const std::optional<std::string> host =
        workspace.method == Workspace::Method::copy ? std::nullopt : host_layer();
    if (host && may_use_disk && attach_store() && can_overlay(*host, on_stage("layers"), "on-disk"))
        return Kind::disk;
    const std::string memory = mount_memory(on_stage("memory"), in_memory);
    const bool overlaid = host && can_overlay(*host, memory, "in-memory");
    for_surveyor(memory, upper);
    if (!overlaid && workspace.method == Workspace::Method::overlay) {
        refuse(
            "{} cannot have an overlay: it has mounts inside, its file system does not serve, or a layer in "
            "memory "
            "needs Linux 6.6; remove workspace.method",
            workspace.path.string());
    }
    return overlaid ? Kind::memory : Kind::copy;
}

Layers::Layers(const Config& config, const fs::path& store, bool may_use_disk, Ids agent,
               const Waiter& waiter)
    : config_(config), store_(fs::canonical(store)), agent_(agent), waiter_(waiter) {
    kind = static_cast<Kind>(
        in_namespace([this, may_use_disk] { return std::to_underlying(prepare(may_use_disk)); }));
    if (kind == Kind::disk) upper = pin_folder(store_);
}

void Layers::mount_project(const std::string& layers) const {
    const std::string mask = attach_on_stage(masked, "masked");
    give_tree(mask, agent_);
    hand_over(mask, for_reading, masked);
    const std::string place = attach_on_stage(settings, "settings");
    give_tree(place, agent_);
    hand_over(place, 0, settings);
    if (kind == Kind::copy) {
        hand_over(make_place(mask, store::project), for_reading, given);
        return hand_over(make_place(layers, store::project), 0, project);
    }
    const std::string lower = fmt::format("{}/{}:{}", mask, store::project, host_layer().value_or(""));
    const std::string before = on_stage("given");
    const std::string view = on_stage(store::project);
    must(::mount("overlay", before.c_str(), "overlay", MS_RDONLY,
                 ("userxattr,xino=off,lowerdir=" + lower).c_str()),
         "mount the workspace's overlay");
    must(mount_overlay(lower, layers, store::project, view) ? 0 : -1, "mount the workspace's overlay");
    hand_over(before, for_reading, given);
    hand_over(view, 0, project);
}

// One that starts with nothing beneath it. On disk an overlay gives it inodes of its own, so that no lock,
// socket or FIFO in it leads out of the sandbox.
void Layers::mount_folder(const std::string& layers, const char* name, bool on_disk, const Fd& slot) const {
    const std::string folder = make_place(layers, name);
    must(::chown(folder.c_str(), agent_.uid, agent_.gid), "hand over a folder");
    if (!on_disk) return hand_over(folder, 0, slot);
    const std::string view = on_stage(name);
    must(mount_overlay(on_stage("empty"), layers, name, view) ? 0 : -1, "mount an overlay");
    hand_over(view, 0, slot);
}

void Layers::mount() {
    std::ignore = in_namespace([this] {
        if (kind == Kind::disk) must(attach_store() ? 0 : -1, "attach the run's folder");
        const std::string layers = kind == Kind::disk ? on_stage("layers") : attach_on_stage(upper, "layers");
        if (kind != Kind::disk) give_tree(layers, agent_);
        hand_over(layers, for_reading, written);
        if (!config_.workspace.path.empty()) mount_project(layers);
        if (!config_.workspace.repository.empty())
            mount_folder(layers, store::repository, kind == Kind::disk, repository);
        if (!config_.plan.home && !config_.resumed.home) return 0;
        // A HOME that is only restored is not to be stored.
        const bool on_disk = kind == Kind::disk && config_.plan.home;
        const std::string around =
            on_disk ? layers : mount_memory(on_stage("around-home"), config_.plan.limits.tmp);
        mount_folder(around, store::home, on_disk, home);
        hand_over(around, for_reading, home_written);
        return 0;
    });
    upper.reset();
}

}  // namespace cordon::inspector
