#include "inspector/runtime/cgroup.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/host/memory.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

bool write_setting(const fs::path& file, std::string_view value) {
    const Fd setting(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
    return setting && write_all(setting.get(), value);
}

bool is_writable(const fs::path& path) {
    return ::access(path.c_str(), W_OK) == 0;
}

bool has_limits(const fs::path& list) {
    const std::string controllers = kernel_text(list);
    return proc::lists(controllers, "memory") && proc::lists(controllers, "pids");
}

// The kernel refuses this, and changes nothing, in a group that holds processes, unless that is the root.
bool enable_limits(const fs::path& group) {
    if (!write_setting(group / "cgroup.subtree_control", "+memory +pids")) return false;
    // With a CPU share of its own, a sandbox that spins on every core cannot starve the heartbeat.
    write_setting(group / "cgroup.subtree_control", "+cpu");
    return true;
}

// Moves this process and its children into a leaf. A group with anyone else in it is left as it is.
bool move_into_leaf(const fs::path& group) {
    const std::string listing = kernel_text(group / "cgroup.procs");
    const auto members = proc::split(listing, "\n");
    const auto is_ours = [self = std::to_string(::getpid())](std::string_view pid) {
        return pid == self || proc::value(kernel_text(fmt::format("/proc/{}/status", pid)), "PPid:") == self;
    };
    if (!has_limits(group / "cgroup.controllers") || !std::ranges::all_of(members, is_ours)) return false;
    ::mkdir((group / "supervisors").c_str(), 0755);
    // One that fails to move, and has not just ended, makes `enable_limits` fail.
    for (const std::string_view pid : members) write_setting(group / "supervisors/cgroup.procs", pid);
    return true;
}

// systemd marks a group that it has handed to a unit. Staying inside keeps that unit's limits in force.
bool is_marked_delegated(const std::string& group) {
    return ::getxattr(group.c_str(), "user.delegate", nullptr, 0) > 0 ||
           ::getxattr(group.c_str(), "trusted.delegate", nullptr, 0) > 0;
}

// A v2 group that holds processes cannot limit its children. So groups go under the nearest one that
// already does; else under the nearest that can be made to; else under our own, once we have left it.
fs::path unified_base(const proc::Group& own) {
    if (is_marked_delegated(own.folder) && move_into_leaf(own.folder) && enable_limits(own.folder))
        return own.folder;
    std::vector<fs::path> writable;
    for (fs::path group = own.folder; is_within(group, own.top); group = group.parent_path()) {
        if (!is_writable(group) || !is_writable(group / "cgroup.procs")) break;
        if (has_limits(group / "cgroup.subtree_control")) return group;
        // The hierarchy's root, which alone has no type, is the host's to configure.
        if (fs::exists(group / "cgroup.type")) writable.push_back(group);
        // Above this one, the sandboxes would escape a container's or a unit's own limit.
        if (const std::string limit = kernel_text(group / "memory.max"); !limit.empty() && limit != "max\n")
            break;
    }
    if (const auto found = std::ranges::find_if(writable, enable_limits); found != writable.end())
        return *found;
    return !writable.empty() && move_into_leaf(own.folder) && enable_limits(own.folder) ? writable.front()
                                                                                        : fs::path();
}

std::optional<CgroupParent> find_parent(const proc::Group& own) {
    fs::path path = own.unified ? unified_base(own) : fs::path(own.folder);
    if (path.empty() || !is_writable(path)) return std::nullopt;
    // Removing a group takes write access to its parent, and the inspector will no longer be root by then.
    if (::geteuid() == 0) {
        path /= "cordon";
        ::mkdir(path.c_str(), 0755);
        if (::chown(path.c_str(), uids::inspector, 0) != 0 || (own.unified && !enable_limits(path)))
            return std::nullopt;
    }
    return CgroupParent{path, Fd(must(::open(path.c_str(), O_PATH | O_CLOEXEC), "open a cgroup")),
                        own.unified};
}

}  // namespace

void refuse_without_cgroups() {
    refuse("no cgroup can limit the sandbox's memory; {}", cgroup_advice());
}

std::vector<CgroupParent> find_cgroup_parents(bool required) {
    if (container_memory_limit()) return {};
    const std::string membership = kernel_text("/proc/self/cgroup");
    const auto mounts = own_mounts();
    std::vector<CgroupParent> parents;
    std::vector<std::string> tops;
    for (const std::string_view controller : {"memory", "pids", "cpu"}) {
        const auto own = proc::group_of(membership, mounts, controller);
        const std::size_t index = own ? std::ranges::find(tops, own->top) - tops.begin() : tops.size();
        if (index == tops.size()) {
            auto parent = own && (controller != "cpu" || !own->unified) ? find_parent(*own) : std::nullopt;
            if (!parent && controller == "cpu") break;
            if (!parent && own && own->unified && enter_user_scope()) return find_cgroup_parents(required);
            if (!parent && !required) return {};
            if (!parent) refuse_without_cgroups();
            parents.push_back(std::move(*parent));
            tops.push_back(own->top);
        }
        if (controller == "memory") parents[index].memory = true;
        if (controller == "pids") parents[index].pids = true;
    }
    return parents;
}

std::string cgroup_prefix(std::string_view run) {
    return fmt::format("cordon-{}-", run);
}

bool remove_cgroup(int parent, const std::string& name) {
    const Millis until = now() + Millis(5000);
    while (::unlinkat(parent, name.c_str(), AT_REMOVEDIR) != 0) {
        if (errno != EBUSY || now() >= until) return errno == ENOENT;
        ::poll(nullptr, 0, 1);
    }
    return true;
}

// Delegating first means that the destructor runs if the rest throws.
Cgroup::Cgroup(const std::vector<CgroupParent>& parents, std::string name, const Limits& limits)
    : Cgroup(parents, std::move(name)) {
    for (const CgroupParent& parent : parents_) {
        const fs::path group = parent.path / name_;
        must(::mkdir(group.c_str(), 0755), "make a cgroup");
        // What the kernel made of these is read back by the verifier.
        if (parent.pids) write_setting(group / "pids.max", std::to_string(limits.processes));
        if (parent.unified) unified_.reset(must(::open(group.c_str(), O_PATH | O_CLOEXEC), "open a cgroup"));
        if (!parent.memory) continue;
        const std::string memory = std::to_string(limits.memory);
        write_setting(group / (parent.unified ? "memory.max" : "memory.limit_in_bytes"), memory);
        write_setting(group / (parent.unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes"),
                      parent.unified ? "0" : memory);
        events_.reset(::open((group / (parent.unified ? "memory.events" : "memory.oom_control")).c_str(),
                             O_RDONLY | O_CLOEXEC));
    }
}

void Cgroup::join_v1() const {
    // `tasks` moves one thread, which spares the kernel a lock that costs milliseconds.
    for (const CgroupParent& parent : parents_) {
        if (!parent.unified)
            must(write_setting(parent.path / name_ / "tasks", "0") ? 0 : -1, "join a cgroup");
    }
}

void Cgroup::hold(Command& command) const {
    command.cgroup = unified_folder();
    command.prepare = [this, next = std::move(command.prepare)] {
        join_v1();
        if (next) next();
    };
}

bool Cgroup::ran_out_of_memory() const {
    std::array<char, 512> text{};
    if (!events_ || ::pread(events_.get(), text.data(), text.size() - 1, 0) <= 0) return false;
    return proc::number(proc::value(text.data(), "oom_kill ")).value_or(0) > 0;
}

bool Cgroup::remove() {
    bool gone = true;
    if (name_.empty()) return gone;
    for (const CgroupParent& parent : parents_) gone = remove_cgroup(parent.folder.get(), name_) && gone;
    name_.clear();
    return gone;
}

}  // namespace cordon::inspector
