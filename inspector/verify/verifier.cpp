#include "inspector/verify/verifier.hpp"

#include <algorithm>

namespace cordon::inspector {
namespace {

bool covers(const ExpectedMount& rule, const proc::Mount& mount, bool of_host) {
    const bool place = mount.path == rule.path || (rule.and_below && mount.path.starts_with(rule.path + '/'));
    return place && (rule.writable || !mount.writable) && !(rule.own && of_host) &&
           (rule.types.empty() || proc::lists(rule.types, mount.type));
}

std::string verify_mounts(const Observed& seen, const Expected& expected) {
    const auto mounts = proc::mounts(seen.mountinfo);
    if (std::ranges::count(mounts, "/", &proc::Mount::path) == 0) return "mounts: they cannot be read";
    for (const proc::Mount& mount : mounts) {
        if (mount.path == "/" && mount.writable) return "root: it is writable";
        const bool of_host = std::ranges::count(seen.host_devices, mount.device) != 0;
        const auto fits = [&](const ExpectedMount& rule) { return covers(rule, mount, of_host); };
        if (std::ranges::none_of(expected.mounts, fits)) {
            return "mounts: " + mount.path + " (" + mount.type + (mount.writable ? ", writable" : "") +
                   (of_host ? ", the host's" : "") + ") is not expected";
        }
    }
    for (const ExpectedMount& rule : expected.mounts) {
        if (rule.required && std::ranges::count(mounts, rule.path, &proc::Mount::path) == 0)
            return "mounts: " + rule.path + " is not covered";
    }
    return {};
}

std::string verify_descriptors(const Observed& seen) {
    constexpr int gate = 3;
    for (const auto& [number, target] : seen.descriptors) {
        const bool ours = number == gate ? target.starts_with("socket:")
                                         : target.starts_with("pipe:") || target == "/dev/null" ||
                                               target.starts_with("/memfd:cordon");
        if (number > gate || !ours)
            return "descriptors: number " + std::to_string(number) + " is not expected";
    }
    return seen.descriptors.size() == gate + 1 ? "" : "descriptors: they cannot be read";
}

std::optional<std::uint64_t> hard_limit(const Observed& seen, std::string_view name) {
    const auto words = proc::field(seen.limits, name);
    return words.size() >= 2 ? proc::number(words[1]) : std::nullopt;
}

std::string verify_limits(const Observed& seen, const Expected& expected) {
    const auto within = [](std::optional<std::uint64_t> limit, std::uint64_t most) {
        return limit && *limit <= most;
    };
    if (!within(expected.memory ? seen.processes : hard_limit(seen, "Max processes"), expected.processes)) {
        return "processes: limits.processes is not in force";
    }
    if (expected.memory && !within(seen.memory, *expected.memory))
        return "memory: limits.memory is not in force";
    if (!expected.memory || within(seen.swap, 0)) return {};
    if (!seen.host_has_swap) return "swap: no limit is in force, and /proc/swaps is unreadable";
    if (*seen.host_has_swap)
        return "swap: it could pass limits.memory by swapping; boot with swapaccount=1, or turn swap off";
    return {};
}

// The count is exact, so that a filter from elsewhere cannot stand in for one that is missing.
std::string verify_filters(const Observed& seen, std::uint64_t wanted, bool may_add) {
    const auto count = proc::number(proc::value(seen.status, "Seccomp_filters:"));
    if (!count || !seen.inherited_filters) return "seccomp: the count of filters is unreadable";
    if (proc::value(seen.status, "Seccomp:") != "2" || *count <= *seen.inherited_filters)
        return "seccomp: it has no filter of its own";
    const std::uint64_t own = *count - *seen.inherited_filters;
    if (own == wanted || (own > wanted && may_add)) return {};
    return "seccomp: it has " + std::to_string(own) + " filters of its own, not " + std::to_string(wanted);
}

std::string verify_privileges(const Observed& seen, std::uint64_t capabilities, std::uint64_t core_limit) {
    for (const std::string_view ids : {"Uid:", "Gid:"}) {
        const auto all = proc::field(seen.status, ids);
        if (all.size() != 4)
            return "user: it is unreadable; the process has ended, or hidepid hides it from this account";
        if (std::ranges::count(all, "0") != 0) return "user: it is root, or in root's group";
    }
    for (const std::string_view set : {"CapInh:", "CapPrm:", "CapEff:", "CapAmb:"}) {
        const auto held = proc::number(proc::value(seen.status, set), 16);
        if (!held || (*held & ~capabilities) != 0) return "capabilities: it has some";
    }
    if (proc::value(seen.status, "NoNewPrivs:") != "1") return "no_new_privileges: it is not set";
    if (hard_limit(seen, "Max core file size") != core_limit ||
        proc::number(proc::value(seen.limits, "Max core file size")) != core_limit) {
        return "core_limit: it is not " + std::to_string(core_limit);
    }
    return {};
}

}  // namespace

std::string verify_confined(const Observed& seen, Confinement expected, std::uint64_t core_limit) {
    const std::string fault = verify_privileges(seen, expected.capabilities, core_limit);
    return fault.empty() ? verify_filters(seen, expected.has_loop ? 2 : 1, false) : fault;
}

std::string verify(const Observed& seen, const Expected& expected) {
    if (std::string fault = verify_privileges(seen, 0, expected.core_limit); !fault.empty()) return fault;
    // An agent that already runs may narrow itself. Its init, which is judged too, has the exact count.
    const bool running = seen.under_init && !expected.at_gate;
    if (std::string fault = verify_filters(seen, expected.filters, running); !fault.empty()) return fault;
    if (!seen.unreadable.empty()) return "unreadable: " + seen.unreadable.front() + " cannot be read";
    for (const std::string& name : seen.shared_namespaces) {
        if (name != "net" || !expected.network)
            return "namespaces: it shares the host's " + name + " namespace";
    }
    if (!expected.network && proc::interfaces(seen.net_dev) != std::vector<std::string>{"lo"}) {
        return "network: it has an interface other than lo; if that is a tunnel's fallback device, set "
               "net.core.fb_tunnels_only_for_init_net=1";
    }
    if (std::string fault = verify_mounts(seen, expected); !fault.empty()) return fault;
    if (std::string fault = expected.at_gate ? verify_descriptors(seen) : ""; !fault.empty()) return fault;
    return verify_limits(seen, expected);
}

}  // namespace cordon::inspector
