// Whether this host can build the sandboxes.
#include "inspector/admit/host.hpp"
#include "common/sys/core_pattern.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/host/memory.hpp"
#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/runtime/docker/container.hpp"
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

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
