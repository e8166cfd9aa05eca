// Whether this host can build the sandboxes.
#include "inspector/admit/host.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/sys/core_pattern.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/identity.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/host/memory.hpp"
#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/runtime/docker/container.hpp"
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {
namespace {

// Tries to make one. A run needs no such trial, since it finds out by building its sandbox.
void check_user_namespaces() {
    const pid_t child = must_start(::fork());
    if (child == 0) {
        // AppArmor lets the first step succeed, and withholds the capability that the second needs.
        const bool unprivileged = ::geteuid() != 0 || ::setresuid(uids::agent, uids::agent, uids::agent) == 0;
        ::_exit(unprivileged && ::unshare(CLONE_NEWUSER) == 0 && ::unshare(CLONE_NEWNET) == 0 ? 0 : errno);
    }
    int status = 0;
    must(::waitpid(child, &status, 0), "wait for a process");
    const std::string cause = fmt::format("cannot create namespaces: {}", std::strerror(WEXITSTATUS(status)));
    if (status != 0) refuse("{}; {}", cause, sandbox_advice(cause));
}

}  // namespace

void check_host(const Config& config, Checklist& list) {
    list.attempt("core handler", [&config] {
        const bool piped =
            read_core_handler(check_core_handler(config.pin_core_limit).get()) == CoreHandler::pipe;
        limit_core_dumps(config.pin_core_limit);
        return piped ? "piped, and stopped by a pinned limit of 1" : "a file, which the core limit stops";
    });
    list.attempt("landlock", [] {
        check_landlock();
        return "available";
    });
    list.attempt("user", [&config] {
        check_allowances(config);
        check_uids();
        return ::geteuid() == 0 ? "root: each process gets its own uid" : "rootless";
    });
    if (config.docker)
        list.attempt("docker", [&config] {
            std::ignore = connect_to_docker(config);
            return config.docker_socket.string();
        });
    if (config.docker && config.stdio_servers.empty()) return;

    list.attempt("bubblewrap", [] { return find_bubblewrap().string(); });
    list.attempt("user namespaces", [] {
        check_user_namespaces();
        return "allowed, by AppArmor too if it is present";
    });
    try {
        if (container_memory_limit()) return list.pass("cgroups", "the container's memory limit stands in");
        const auto parents = find_cgroup_parents(config.cgroup_required);
        if (parents.empty()) return list.warn("cgroups", "none can be made here, so memory is unenforced");
        list.pass("cgroups",
                  fmt::format("{}, under {}", parents[0].unified ? "v2" : "v1", parents[0].path.string()));
    } catch (const Failure& failure) {
        list.fail("cgroups", failure);
    }
}

}  // namespace cordon::inspector
