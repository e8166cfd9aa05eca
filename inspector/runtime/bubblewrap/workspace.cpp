#include "inspector/runtime/bubblewrap/workspace.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "common/files/tree.hpp"
#include "common/protocol/collection.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/runtime/bubblewrap/cell.hpp"
#include "inspector/runtime/bubblewrap/workspace_layers.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

using Method = Workspace::Method;

// Any host has this folder, and no project lies beneath it.
constexpr const char* bench = "/sys";

std::int64_t time_on(clockid_t clock) {
    timespec time{};
    must(::clock_gettime(clock, &time), "read the clock");
    return nanoseconds(time);
}

// Files are dated by a coarse clock. Every file that changes from now on gets a later time than this.
std::int64_t draw_a_line_in_time() {
    const std::int64_t line = time_on(CLOCK_REALTIME);
    while (time_on(CLOCK_REALTIME_COARSE) <= line) ::usleep(250);
    return line;
}

void mount_memory(const std::string& place, std::uint64_t size) {
    // Empty files take no room, so their number has a cap of its own.
    const std::string options = fmt::format("mode=755,size={},nr_inodes={}", size, size / 1024 + 1024);
    must(::mount("tmpfs", place.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, options.c_str()),
         "mount a tmpfs in a namespace");
}

Fd open_on_bench(const std::string& place) {
    return Fd(must(::open(place.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), "open a folder"));
}

void hand_over(const std::string& place, std::uint64_t attributes, const Fd& slot) {
    const Fd mount(
        must(::open_tree(AT_FDCWD, place.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "detach a mount"));
    mount_attr change{.attr_set = attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
    must(::mount_setattr(mount.get(), "", AT_EMPTY_PATH, &change, sizeof change), "restrict a mount");
    must(::dup3(mount.get(), slot.get(), O_CLOEXEC), "hand over a mount");
}

constexpr std::uint64_t for_reading = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC;

// Builds one private tree on the bench.
class TreeMaker {
public:
    TreeMaker(const Workspace& workspace, const fs::path& source, std::string prefix, Ids agent);

    void make(const PrivateTree& tree);

    collection::ManifestHead times{.started = time_on(CLOCK_REALTIME)};
    std::string manifest;

private:
    [[nodiscard]] std::string make_place(std::string_view name) const;
    [[nodiscard]] std::string make_top(std::string_view name) const;
    [[nodiscard]] std::optional<std::string> host_layer() const;
    [[nodiscard]] std::optional<std::string> show_host(const std::string& place) const;
    [[nodiscard]] std::string show_snapshot(const std::string& place);
    void make_overlay(const std::string& layers, const PrivateTree& tree) const;
    void make_copy(const PrivateTree& tree);

    const Workspace& workspace_;
    const bool root_;
    const Patterns excluded_;
    Fd source_;
    struct stat about_{};
    Original original_;
};

// The path was canonical when it was checked. A link in it now is a swap.
Fd pin_project(const fs::path& source) {
    const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    const long folder = ::syscall(SYS_openat2, AT_FDCWD, source.c_str(), &how, sizeof how);
    return Fd(static_cast<int>(must(folder, "open " + source.string())));
}

TreeMaker::TreeMaker(const Workspace& workspace, const fs::path& source, std::string prefix, Ids agent)
    : workspace_(workspace),
      root_(::geteuid() == 0),
      excluded_(MUTATED(workspace_exclude) ? Patterns() : Patterns(workspace.exclude)),
      source_(pin_project(source)),
      original_{source_.get(), source, std::move(prefix), excluded_, agent} {
    must(::fstat(source_.get(), &about_), "examine " + original_.name);
}

std::string TreeMaker::make_place(std::string_view name) const {
    std::string place = fmt::format("{}/{}{}", bench, name, original_.prefix);
    must(::mkdir(place.c_str(), 0755), "make a folder");
    return place;
}

// One that the agent will see in place of the project's top folder.
std::string TreeMaker::make_top(std::string_view name) const {
    std::string place = make_place(name);
    must(::chown(place.c_str(), original_.agent.uid, original_.agent.gid), "hand over a folder");
    must(::chmod(place.c_str(), (about_.st_mode & 0777) | S_IRWXU), "hand over a folder");
    return place;
}

// The project itself, if it can be a layer in which the agent has its owner's rights.
std::optional<std::string> TreeMaker::host_layer() const {
    const std::string table = read_file(AT_FDCWD, "/proc/self/mountinfo", 64 << 20).value_or("");
    const auto is_inside = [this](const proc::Mount& mount) {
        return mount.path.starts_with(original_.name + "/");
    };
    // A layer does not show the mounts beneath it.
    if (std::ranges::any_of(proc::mounts(table), is_inside)) return std::nullopt;
    if (!root_) return fmt::format("/proc/self/fd/{}", source_.get());
    if (workspace_.method == Method::copy) return std::nullopt;
    const Fd owned = owned_mount(source_.get(), {about_.st_uid, about_.st_gid}, original_.agent);
    if (!owned) return std::nullopt;
    std::string place = make_place("host");
    must(::move_mount(owned.get(), "", AT_FDCWD, place.c_str(), MOVE_MOUNT_F_EMPTY_PATH),
         "attach an id-mapped mount");
    return place;
}

// These two show the project at `place`, less what is excluded, and return the layers that do so.
std::optional<std::string> TreeMaker::show_host(const std::string& place) const {
    const std::optional<std::string> host = host_layer();
    if (!host) return std::nullopt;
    const std::string mask = make_top("mask");
    write_mask(original_, open_on_bench(mask).get());
    std::string layers = mask + ":" + *host;
    const std::string options = "xino=off,lowerdir=" + layers;
    if (::mount("overlay", place.c_str(), "overlay", MS_RDONLY, options.c_str()) != 0) return std::nullopt;
    return layers;
}

std::string TreeMaker::show_snapshot(const std::string& place) {
    if (workspace_.method == Method::overlay) {
        refuse(
            "{} cannot be an overlay's layer: it has mounts inside, or its file system does not serve; "
            "remove workspace.method",
            original_.name);
    }
    std::ignore = write_copy(original_, open_on_bench(place).get());
    times.started = INT64_MAX;  // The host cannot change this one.
    return place;
}

void TreeMaker::make_overlay(const std::string& layers, const PrivateTree& tree) const {
    const std::string upper = make_top("upper");
    const std::string view = make_place("view");
    // The collector relies on these: each layer's own inode numbers, and whole files in the upper one.
    const std::string options =
        fmt::format("xino=off,index=off,metacopy=off,{},lowerdir={},upperdir={},workdir={}",
                    root_ ? "redirect_dir=on" : "userxattr", layers, upper, make_place("work"));
    // Without extended attributes the mount succeeds, and fails later in odd ways.
    if (!root_ && ::setxattr(bench, "user.cordon", "", 0, 0) != 0)
        refuse("without root, workspace.method = \"overlay\" needs Linux 6.6; remove it");
    must(::mount("overlay", view.c_str(), "overlay", 0, options.c_str()), "mount the workspace's overlay");
    hand_over(view, 0, tree.writable);
    hand_over(view, for_reading, tree.after);
    hand_over(upper, for_reading, tree.upper);
}

void TreeMaker::make_copy(const PrivateTree& tree) {
    const std::string copy = make_top("copy");
    manifest = write_copy(original_, open_on_bench(copy).get());
    times.copied = draw_a_line_in_time();
    hand_over(copy, 0, tree.writable);
    hand_over(copy, for_reading, tree.after);
}

void TreeMaker::make(const PrivateTree& tree) {
    const std::string before = make_top("before");
    std::optional<std::string> layers = show_host(before);
    if (!layers) layers = show_snapshot(before);
    hand_over(before, for_reading, tree.before);
    if (root_ || workspace_.method == Method::overlay) {
        make_overlay(*layers, tree);
    } else {
        make_copy(tree);
    }
}

void make_home(std::uint64_t size, Ids agent, const PrivateTree& tree) {
    const std::string place = fmt::format("{}/home", bench);
    must(::mkdir(place.c_str(), 0755), "make a folder");
    mount_memory(place, size);
    must(::chown(place.c_str(), agent.uid, agent.gid), "hand over a folder");
    hand_over(place, 0, tree.writable);
    hand_over(place, for_reading, tree.after);
}

void make_mounts(const Config& config, bool with_home, Ids agent, const PrivateMounts& mounts) {
    const Workspace& workspace = config.workspace;
    ::umask(0);
    must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "set up a mount namespace");
    mount_memory(bench, workspace.size);
    if (with_home) make_home(config.plan.limits.tmp, agent, mounts.home);
    if (!workspace.repository.empty())
        TreeMaker(workspace, workspace.repository, ".git", agent).make(mounts.repository);
    if (workspace.path.empty()) return;
    TreeMaker project(workspace, workspace.path, "", agent);
    project.make(mounts.project);
    project.manifest.insert(0, reinterpret_cast<const char*>(&project.times), sizeof project.times);
    const int file = mounts.manifest.get();
    must(write_all(file, project.manifest) ? ::lseek(file, 0, SEEK_SET) : -1, "fill a memory file");
}

}  // namespace

// Nobody returns from a namespace, so a child goes in. It shares our descriptor table, and leaves the mounts
// there.
PrivateMounts::PrivateMounts(const Config& config, bool with_home, Ids agent, const Waiter& waiter) {
    const bool root = ::geteuid() == 0;
    const Fd log = make_memory_file();
    Command command;
    command.namespaces = CLONE_FILES | CLONE_NEWNS | (root ? 0 : CLONE_NEWUSER);
    command.prepare = [&] {
        try {
            must(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to the inspector");
            if (!root) map_own_ids(agent.uid, agent.gid);
            make_mounts(config, with_home, agent, *this);
        } catch (const Failure& failure) {
            write_all(log.get(), failure.message);
            ::_exit(1);
        }
        ::_exit(0);
    };
    std::optional<Process> maker;
    try {
        maker.emplace(command);
    } catch (const Failure& failure) {
        refuse("{}; {}", failure.message, sandbox_advice(failure.message));
    }
    waiter.await(maker->pidfd());
    if (maker->status() == 0) return;
    const std::string cause = content_of(log);
    if (cause.empty())
        refuse("the process that prepares the workspace was killed; look for a lack of memory");
    if (cause.contains(';')) refuse("{}", cause);
    refuse("{}; {}", cause, sandbox_advice(cause));
}

}  // namespace cordon::inspector
