// Memory and process limits, on cgroup v2 or v1.
#pragma once

#include "common/sys/fd.hpp"
#include "inspector/config/config.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

// A folder in which this user may make groups. v2 has one; v1 has one for each controller.
struct CgroupParent {
    fs::path path;
    Fd folder;
    bool unified = false, memory = false, pids = false;
};

// Empty if the host offers none and the configuration allows that; a Failure if it does not.
[[nodiscard]] std::vector<CgroupParent> find_cgroup_parents(bool required);
[[noreturn]] void refuse_without_cgroups();

// "cordon-RUN-", which `reap` looks for.
[[nodiscard]] std::string cgroup_prefix(std::string_view run);
// Waits briefly for dying processes to leave. True if the group is gone.
bool remove_cgroup(int parent, const std::string& name);

// The group of one sandbox, or of Cordon's own payload processes. Removed when destroyed.
class Cgroup {
public:
    Cgroup(const std::vector<CgroupParent>& parents, std::string name, const Limits& limits);
    Cgroup(const Cgroup&) = delete;
    Cgroup& operator=(const Cgroup&) = delete;
    ~Cgroup() { remove(); }

    [[nodiscard]] int unified_folder() const { return unified_.get(); }  // -1 on v1.
    void join_v1() const;                                                // Moves the calling process in.
    void hold(Command& command) const;                                   // Makes the process start in it.

    [[nodiscard]] int events() const { return events_.get(); }
    [[nodiscard]] bool ran_out_of_memory() const;
    bool remove();

private:
    Cgroup(const std::vector<CgroupParent>& parents, std::string name)
        : parents_(parents), name_(std::move(name)) {}

    const std::vector<CgroupParent>& parents_;
    std::string name_;
    Fd unified_, events_;
};

}  // namespace cordon::inspector
