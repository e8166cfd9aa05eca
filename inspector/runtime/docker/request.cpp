#include "inspector/runtime/docker/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "inspector/runtime/docker/engine.hpp"
#include "inspector/runtime/syscalls.hpp"

namespace cordon::inspector {
namespace {

using json::Array;
using json::Object;
using json::Value;

std::string seccomp_profile() {
    Array entries;
    for (const Rule& rule : sandbox_rules()) {
        if (rule.call < 0) continue;
        const std::unique_ptr<char, void (*)(void*)> name(
            seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, rule.call), std::free);
        const bool allowed = rule.action == SCMP_ACT_ALLOW;
        Array conditions;
        for (const scmp_arg_cmp& test : std::span(rule.conditions).first(rule.count)) {
            const char* op = test.op == SCMP_CMP_MASKED_EQ ? "SCMP_CMP_MASKED_EQ"
                             : test.op == SCMP_CMP_EQ      ? "SCMP_CMP_EQ"
                                                           : "SCMP_CMP_NE";
            conditions.emplace_back(
                Object{{"index", test.arg}, {"op", op}, {"value", test.datum_a}, {"valueTwo", test.datum_b}});
        }
        Value& entry = entries.emplace_back(Object{{"names", Array{name.get()}},
                                                   {"action", allowed ? "SCMP_ACT_ALLOW" : "SCMP_ACT_ERRNO"},
                                                   {"args", conditions}});
        if (!allowed) entry.set("errnoRet", rule.action & 0xffff);
    }
    return json::dump(
        Object{{"defaultAction", "SCMP_ACT_ERRNO"}, {"defaultErrnoRet", ENOSYS}, {"syscalls", entries}});
}

Value host_config(const Limits& limits, uid_t uid) {
    const std::string scratch =
        fmt::format("rw,exec,nosuid,nodev,size={},uid={},gid={},mode=755", limits.tmp, uid, uid);
    return Object{
        {"NetworkMode", "none"},
        {"IpcMode", "private"},
        {"CgroupnsMode", "private"},
        {"ReadonlyRootfs", true},
        {"CapDrop", Array{"ALL"}},
        {"SecurityOpt", Array{"no-new-privileges", "seccomp=" + seccomp_profile()}},
        {"LogConfig", Object{{"Type", "none"}}},
        {"RestartPolicy", Object{{"Name", "no"}}},
        {"AutoRemove", true},
        // The kernel's tie cannot signal a PID 1, so the agent runs under an init that exits with it.
        {"Init", true},
        {"Memory", limits.memory},
        {"MemorySwap", limits.memory},
        {"PidsLimit", limits.processes},
        {"ShmSize", limits.tmp},
        {"Ulimits", Array{Object{{"Name", "core"}, {"Soft", 0}, {"Hard", 0}}}},
        {"Tmpfs", Object{{"/tmp", scratch}, {sandbox_home, scratch}}},
        // Docker's own list, and that init's memory: an agent that rewrote it could outlive the tie.
        // /proc/locks would show the locks of other sandboxes.
        {"MaskedPaths",
         Array{"/proc/asound", "/proc/acpi", "/proc/interrupts", "/proc/kcore", "/proc/keys",
               "/proc/latency_stats", "/proc/timer_list", "/proc/timer_stats", "/proc/sched_debug",
               "/proc/scsi", "/sys/firmware", "/sys/devices/virtual/powercap", "/proc/1/mem",
               "/proc/1/task/1/mem", "/proc/locks"}},
    };
}

// The sandbox's resolver is the bridge. The only grants of a container are files that Cordon made for this
// run.
void add_sink_addresses(Value& host, const Config& config) {
    Array mounts;
    for (const Grant& grant : config.agent.grants) {
        mounts.emplace_back(Object{{"Type", "bind"},
                                   {"Source", grant.source.string()},
                                   {"Target", grant.target.string()},
                                   {"ReadOnly", true}});
    }
    if (mounts.empty()) return;
    host.set("Mounts", std::move(mounts));
    host.set("Dns", Array{"127.0.0.1"});
    host.set("DnsSearch", Array{"."});
}

bool is_nothing(const Value& value) {
    return value.array().empty() && value.object().empty() && value.string().empty() && !value.is_true();
}

// The daemon adds members of its own to objects; everything else must come back as it went.
std::string compare(const Value& asked, const Value& got, const std::string& name) {
    for (const auto& [key, value] : asked.object()) {
        if (std::string found = compare(value, got[key], fmt::format("{}.{}", name, key)); !found.empty())
            return found;
    }
    return asked.is_object() || json::dump(json::sorted(asked)) == json::dump(json::sorted(got)) ? "" : name;
}

// A daemon lists its default-ulimits beside the one that was requested.
Value without_default_ulimits(Value host) {
    Array limits = std::as_const(host)["Ulimits"].array();
    std::erase_if(limits, [](const Value& limit) { return limit["Name"].string() != "core"; });
    host.set("Ulimits", std::move(limits));
    return host;
}

}  // namespace

Value container_request(const Config& config, const Value& image) {
    Array env;
    for (const auto& [name, value] : config.agent.env) env.emplace_back(name + '=' + value.text);
    // Nothing is inherited, from the image either: a bare name unsets.
    for (const Value& inherited : image["Config"]["Env"].array()) {
        const std::string name(inherited.string().substr(0, inherited.string().find('=')));
        if (!config.agent.env.contains(name)) env.emplace_back(name);
    }
    Value host = host_config(config.plan.limits, config.agent_uid);
    add_sink_addresses(host, config);
    return Object{
        {"Image", config.image},
        {"Entrypoint", Array(config.agent.command.begin(), config.agent.command.end())},
        {"Env", env},
        {"WorkingDir", config.agent.workdir.string()},
        {"User", fmt::format("{0}:{0}", config.agent_uid)},
        {"Hostname", "cordon"},
        {"Tty", false},
        {"OpenStdin", true},
        {"StdinOnce", true},
        {"Healthcheck", Object{{"Test", Array{"NONE"}}}},
        {"Labels", Object{{std::string(run_label), config.plan.run}}},
        {"HostConfig", host},
    };
}

std::string first_difference(const Value& request, const Value& made) {
    Value settings = request;
    const Value host = settings.take("HostConfig");
    if (made["Image"].string() != request["Image"].string()) return "Image";
    if (std::string found = compare(settings, made["Config"], "Config"); !found.empty()) return found;
    if (std::string found = compare(host, without_default_ulimits(made["HostConfig"]), "HostConfig");
        !found.empty())
        return found;
    if (made["HostConfig"]["Tmpfs"].object().size() != host["Tmpfs"].object().size())
        return "HostConfig.Tmpfs";
    for (const char* key : {"Privileged", "CapAdd", "Binds", "Mounts", "VolumesFrom", "Devices",
                            "DeviceRequests", "DeviceCgroupRules", "PortBindings", "PublishAllPorts", "Links",
                            "GroupAdd", "PidMode", "UTSMode", "UsernsMode", "Sysctls", "OomKillDisable"}) {
        if (is_nothing(host[key]) && !is_nothing(made["HostConfig"][key]))
            return std::string("HostConfig.") + key;
    }
    if (!is_nothing(made["Config"]["Volumes"])) return "Config.Volumes";
    if (!is_nothing(made["Config"]["Cmd"])) return "Config.Cmd";
    const auto is_asked_for = [&host](const Value& mount) {
        const auto is_same = [&mount](const Value& asked) {
            return asked["Target"].string() == mount["Destination"].string() && !mount["RW"].is_true();
        };
        return mount["Type"].string() == "tmpfs" || std::ranges::any_of(host["Mounts"].array(), is_same);
    };
    return std::ranges::all_of(made["Mounts"].array(), is_asked_for) ? "" : "Mounts";
}

Expected container_expectation(const Config& config) {
    Expected expected{
        .mounts = {{"/"},
                   {"/proc", "proc,tmpfs", true, true},  // Masks are binds of the container's /dev/null.
                   {"/sys", "sysfs,tmpfs,cgroup,cgroup2", false, true},
                   {"/sys/fs/cgroup", "tmpfs", true},  // On cgroup v1. Like /dev it is root's, and in memory.
                   {.path = "/proc/locks", .types = "tmpfs", .required = true},
                   {"/dev", "tmpfs", true},
                   {"/dev/pts", "devpts", true},
                   {"/dev/mqueue", "mqueue", true},
                   {"/dev/shm", "tmpfs", true},
                   {"/tmp", "tmpfs", true},
                   {sandbox_home, "tmpfs", true},
                   {"/etc/hosts"},
                   {"/etc/hostname"},
                   {"/etc/resolv.conf"},
                   {"/sbin/docker-init"},
                   {"/usr/sbin/docker-init"},
                   {"/usr/bin/docker-init"}},
        .processes = config.plan.limits.processes,
        .memory = config.plan.limits.memory};
    for (const Grant& grant : config.agent.grants) expected.mounts.push_back({grant.target});
    return expected;
}

}  // namespace cordon::inspector
