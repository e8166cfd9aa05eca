#include <fmt/core.h>

#include <algorithm>

#include "inspector/tools/kube/objects.hpp"

namespace cordon::inspector::kube {
namespace {

using json::Array;
using json::Object;
using json::Value;

constexpr int pod_user = 1000;

// Kubernetes would rewrite "$$" and "$(NAME)", so neither appears.
constexpr const char* pod_script = R"(count=$1 errors=$2
set -- /claim/*.input
[ -e "$1" ] || set --
if [ $# != "$count" ]; then
    echo "cordon: the claim has $# files named *.input, not $count; correct --count" >&2
    exit 2
fi
shift "$JOB_COMPLETION_INDEX"
name=${1%.input}
# Kubernetes can start an index twice. Only one pod can make this folder.
if ! mkdir -m 700 "$name.run" 2>/dev/null; then
    echo "cordon: input $JOB_COMPLETION_INDEX has a .run folder already, or the claim is not writable" >&2
    exit 2
fi
umask 077
[ ! -d "/claim/written/$CORDON_POD" ] || ln -sfn "written/$CORDON_POD" "$name.written"
[ "$errors" = log ] || exec 2>"$name.stderr"
# The shell stays as PID 1, which Cordon's watcher could not kill.
trap 'kill $!; wait $!; exit' TERM
cordon run /job/cordon.toml --input "$1" --output "$name.result" --state-dir "$name.run" &
wait $!
)";

// Each sandbox's limit, and room for the payload that Cordon's own processes hold.
std::string memory_of(const Config& config) {
    constexpr std::uint64_t mib = 1 << 20;
    const Limits& limits = config.plan.limits;
    const std::uint64_t held_result = config.plan.protocol == Protocol::text ? limits.output : 0;
    const std::uint64_t own = 64 * mib + 2 * limits.input + 8 * limits.frame + held_result;
    const std::uint64_t sandboxes = limits.memory * (1 + config.stdio_servers.size());
    return fmt::format("{}Mi", (own + sandboxes + mib - 1) / mib);
}

Value container_security(const KubeOptions& options) {
    const Object seccomp = options.seccomp.empty()
                               ? Object{{"type", "Unconfined"}}
                               : Object{{"type", "Localhost"}, {"localhostProfile", options.seccomp}};
    return Object{{"allowPrivilegeEscalation", false},
                  {"capabilities", Object{{"drop", Array{"ALL"}}}},
                  {"readOnlyRootFilesystem", true},
                  // A sandbox needs namespaces, mounts and a /proc of its own. The defaults forbid all three.
                  {"procMount", "Unmasked"},
                  {"seccompProfile", seccomp},
                  {"appArmorProfile", Object{{"type", "Unconfined"}}}};
}

Array environment(const Needs& needs, const KubeOptions& options) {
    const Object own_name{{"fieldRef", Object{{"fieldPath", "metadata.name"}}}};
    Array variables{Object{{"name", "CORDON_CGROUP"}, {"value", "container"}},
                    Object{{"name", "CORDON_POD"}, {"valueFrom", own_name}}};
    for (const std::string& name : needs.secret_variables) {
        const Object source{{"secretKeyRef", Object{{"name", options.name}, {"key", name}}}};
        variables.emplace_back(Object{{"name", name}, {"valueFrom", source}});
    }
    return variables;
}

struct Storage {
    Array volumes, mounts;

    void add(const std::string& name, const char* kind, Object source) {
        volumes.emplace_back(Object{{"name", name}, {kind, std::move(source)}});
    }
    void mount_folder(const std::string& volume, const fs::path& path) {
        mounts.emplace_back(Object{{"name", volume}, {"mountPath", path.string()}});
    }
    // By the pod's name, since another Job on this claim can give the same index to another input.
    void mount_on_claim(const fs::path& path) {
        std::string place = "written/$(CORDON_POD)";
        for (const char c : path.string())
            place.append(c == '$' ? 2 : 1, c);  // Kubernetes reads "$$" as "$".
        mounts.emplace_back(Object{{"name", "claim"}, {"mountPath", path.string()}, {"subPathExpr", place}});
    }
    // One by one, so that they stand among the image's own files.
    void mount_file(const char* volume, const std::string& key, const fs::path& path) {
        mounts.emplace_back(
            Object{{"name", volume}, {"mountPath", path.string()}, {"subPath", key}, {"readOnly", true}});
    }
};

Storage storage_of(const Needs& needs, const KubeOptions& options) {
    Storage storage;
    storage.add("claim", "persistentVolumeClaim", {{"claimName", options.claim}});
    storage.mount_folder("claim", "/claim");
    storage.add("files", "configMap", {{"name", needs.config_map_name(options.name)}});
    std::size_t index = 0;
    for (const auto& [path, content] : needs.files) storage.mount_file("files", file_key(index++), path);
    if (!needs.secret_files.empty()) {
        // Listed, so that a missing key keeps the pod from starting.
        Array items;
        for (const auto& [path, key] : needs.secret_files) {
            items.emplace_back(Object{{"key", key}, {"path", key}});
            storage.mount_file("secrets", key, path);
        }
        storage.add("secrets", "secret",
                    {{"secretName", options.name}, {"defaultMode", 0440}, {"items", items}});
    }
    for (const fs::path& folder : needs.writable) storage.mount_on_claim(folder);
    return storage;
}

Value pod_spec(const Config& config, const Needs& needs, const KubeOptions& options) {
    const Storage storage = storage_of(needs, options);
    const std::string memory = memory_of(config);
    // A pod's log is a way out that no ceiling covers, so the [stderr] sink must not lead there.
    const char* errors = config.plan.stderr_sink ? "claim" : "log";
    // There is no CPU limit: a throttled pod would miss its heartbeats.
    const Object resources{{"requests", Object{{"cpu", "250m"}, {"memory", memory}}},
                           {"limits", Object{{"memory", memory}}}};
    const Object container{
        {"name", "cordon"},
        {"image", options.image},
        {"command", Array{"/bin/sh", "-c", pod_script, "sh", std::to_string(options.count), errors}},
        {"env", environment(needs, options)},
        {"resources", resources},
        {"securityContext", container_security(options)},
        {"volumeMounts", storage.mounts}};
    const std::int64_t seconds_to_start = 600;
    return Object{{"restartPolicy", "Never"},
                  {"activeDeadlineSeconds", config.plan.limits.duration.count() / 1000 + seconds_to_start},
                  {"hostUsers", false},
                  {"automountServiceAccountToken", false},
                  {"enableServiceLinks", false},
                  {"securityContext", Object{{"runAsNonRoot", true},
                                             {"runAsUser", pod_user},
                                             {"runAsGroup", pod_user},
                                             {"fsGroup", pod_user},
                                             {"fsGroupChangePolicy", "OnRootMismatch"}}},
                  {"containers", Array{container}},
                  {"volumes", storage.volumes}};
}

}  // namespace

Value job_spec(const Config& config, const Needs& needs, const KubeOptions& options) {
    return Object{{"completionMode", "Indexed"},
                  {"completions", options.count},
                  {"parallelism", std::min(options.count, options.parallel)},
                  // An effect must not repeat. Counted by index, one failure does not end the other runs.
                  {"backoffLimitPerIndex", 0},
                  {"podReplacementPolicy", "Failed"},
                  {"template", Object{{"metadata", Object{{"labels", pod_labels(options)}}},
                                      {"spec", pod_spec(config, needs, options)}}}};
}

}  // namespace cordon::inspector::kube
