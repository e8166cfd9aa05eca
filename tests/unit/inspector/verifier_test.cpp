#include "inspector/verify/verifier.hpp"

#include <doctest/doctest.h>
#include <linux/capability.h>
#include <unistd.h>

#include <climits>

using namespace cordon::inspector;

namespace {

// A sandbox that passes. Each test spoils one thing.
struct Sound {
    Observed seen{.status =
                      "Name:\tgate\nUid:\t7\t7\t7\t7\nGid:\t8\t8\t8\t8\n"
                      "CapInh:\t0000000000000000\nCapPrm:\t0000000000000000\nCapEff:\t0000000000000000\n"
                      "CapAmb:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t2\n",
                  .limits = "Max core file size  0  0  bytes\nMax processes  64  64  processes\n",
                  .mountinfo =
                      "1 0 0:1 / / ro,nosuid - tmpfs tmpfs rw\n"
                      "2 1 0:2 / /tmp rw - tmpfs tmpfs rw\n"
                      "3 1 8:1 /usr /usr ro master:1 - ext4 /dev/sda1 rw\n"
                      "4 3 8:2 / /usr/local ro - xfs /dev/sda2 rw\n"
                      "5 1 0:3 / /my\\040view ro - overlay overlay ro\n",
                  .net_dev = "Inter-|   Receive\n face |bytes\n    lo: 0 0\n",
                  .descriptors = {{0, "pipe:[1]"}, {1, "pipe:[2]"}, {2, "/dev/null"}, {3, "socket:[3]"}},
                  .inherited_filters = 1,
                  .memory = 4096,
                  .swap = 0,
                  .processes = 64,
                  .host_has_swap = true};
    Expected expected{.mounts = {{"/", "tmpfs"},
                                 {"/tmp", "tmpfs", true},
                                 {"/usr", "", false, true},
                                 {"/my view", "overlay"}},
                      .at_gate = true,
                      .processes = 64,
                      .memory = 4096};

    // The name of the check that fails.
    [[nodiscard]] std::string fault() const {
        const std::string text = verify(seen, expected);
        return text.substr(0, text.find(':'));
    }
};

struct Edit {
    std::string Observed::* file;
    std::string from, to, check;
};

void check_edits(const std::vector<Edit>& edits) {
    for (const Edit& edit : edits) {
        Sound sandbox;
        std::string& text = sandbox.seen.*edit.file;
        CAPTURE(edit.from);
        CAPTURE(edit.to);
        REQUIRE(text.contains(edit.from));
        text.replace(text.find(edit.from), edit.from.size(), edit.to);
        CHECK(sandbox.fault() == edit.check);
    }
}

}  // namespace

TEST_CASE_FIXTURE(Sound, "a sound sandbox passes") {
    CHECK(verify(seen, expected) == "");
}

TEST_CASE("each of the eight ids is refused if it is root's") {
    check_edits({{&Observed::status, "7\t7\t7\t7", "0\t7\t7\t7", "user"},
                 {&Observed::status, "7\t7\t7\t7", "7\t0\t7\t7", "user"},
                 {&Observed::status, "7\t7\t7\t7", "7\t7\t0\t7", "user"},
                 {&Observed::status, "7\t7\t7\t7", "7\t7\t7\t0", "user"},
                 {&Observed::status, "8\t8\t8\t8", "0\t8\t8\t8", "user"},
                 {&Observed::status, "8\t8\t8\t8", "8\t0\t8\t8", "user"},
                 {&Observed::status, "8\t8\t8\t8", "8\t8\t0\t8", "user"},
                 {&Observed::status, "8\t8\t8\t8", "8\t8\t8\t0", "user"},
                 {&Observed::status, "7\t7\t7\t7", "7\t7\t7", "user"},
                 {&Observed::status, "Gid:", "Absent:", "user"}});
}

TEST_CASE("a capability in any set is refused, and so is a set that cannot be read") {
    for (const std::string set : {"CapInh:", "CapPrm:", "CapEff:", "CapAmb:"}) {
        check_edits(
            {{&Observed::status, set + "\t0000000000000000", set + "\t0000000000000001", "capabilities"},
             {&Observed::status, set + "\t0000000", set + "\t000001f", "capabilities"},
             {&Observed::status, set, "Absent:", "capabilities"}});
    }
}

TEST_CASE("privileges, the filter and the core limit are each required") {
    check_edits({{&Observed::status, "NoNewPrivs:\t1", "NoNewPrivs:\t0", "no_new_privileges"},
                 {&Observed::status, "NoNewPrivs:", "Absent:", "no_new_privileges"},
                 {&Observed::status, "Seccomp:\t2", "Seccomp:\t0", "seccomp"},
                 {&Observed::status, "Seccomp:\t2", "Seccomp:\t1", "seccomp"},
                 {&Observed::status, "filters:\t2", "filters:\t1", "seccomp"},  // Only the inspector's.
                 {&Observed::status, "Seccomp_filters:", "Absent:", "seccomp"},
                 {&Observed::limits, "0  0", "0  unlimited", "core_limit"},
                 {&Observed::limits, "0  0", "0  1", "core_limit"},
                 {&Observed::limits, "0  0", "1  1", "core_limit"},
                 {&Observed::limits, "Max core", "Absent", "core_limit"}});
}

TEST_CASE_FIXTURE(Sound, "a pinned core limit is 1, soft and hard") {
    expected.core_limit = 1;
    CHECK(fault() == "core_limit");
    seen.limits = "Max core file size  0  1  bytes\n";
    CHECK(fault() == "core_limit");
    seen.limits = "Max core file size  1  1  bytes\n";
    CHECK(fault() == "");
}

TEST_CASE_FIXTURE(Sound, "a grant of the network excuses that namespace and no other") {
    for (const std::string name : {"net", "mnt", "pid", "ipc", "uts"}) {
        seen.shared_namespaces = {name};
        expected.network = false;
        CHECK(verify(seen, expected) == "namespaces: it shares the host's " + name + " namespace");
        expected.network = true;
        CHECK(fault() == (name == "net" ? "" : "namespaces"));
    }
    seen.shared_namespaces = {"net"};
    seen.net_dev += "  eth0: 0 0\n";
    CHECK(fault() == "");
}

TEST_CASE("lo is the only interface") {
    check_edits({{&Observed::net_dev, "0 0\n", "0 0\n  eth0: 0 0\n", "network"},
                 {&Observed::net_dev, "lo:", "lo0:", "network"},
                 {&Observed::net_dev, "    lo: 0 0\n", "", "network"}});
}

TEST_CASE("a mount must be expected in place, type and writability") {
    const std::string last = "overlay overlay ro\n";
    check_edits({{&Observed::mountinfo, "/ / ro", "/ / rw", "root"},
                 {&Observed::mountinfo, last, last + "6 1 0:4 / / rw - tmpfs tmpfs rw\n", "root"},
                 {&Observed::mountinfo, "nosuid - tmpfs", "nosuid - ext4", "mounts"},
                 {&Observed::mountinfo, "/tmp rw - tmpfs", "/tmp rw - ext4", "mounts"},
                 {&Observed::mountinfo, "/usr ro", "/usr rw", "mounts"},
                 {&Observed::mountinfo, "/usr/local ro", "/usr/local rw", "mounts"},
                 {&Observed::mountinfo, "/usr/local", "/usrlocal", "mounts"},
                 {&Observed::mountinfo, "- overlay", "- ext4", "mounts"},
                 {&Observed::mountinfo, last, last + "6 2 0:4 / /tmp/below ro - tmpfs tmpfs rw\n", "mounts"},
                 {&Observed::mountinfo, last, last + "6 1 0:4 / /host ro - tmpfs tmpfs rw\n", "mounts"},
                 {&Observed::mountinfo, last, last + "6 1 0:4 / /usr ro\n", "mounts"},
                 {&Observed::mountinfo, "1 0 0:1 / / ro,nosuid - tmpfs tmpfs rw\n", "", "mounts"}});
}

TEST_CASE("at the gate there are three streams and the gate's socket") {
    const std::vector<std::pair<int, std::string>> strangers{
        {4, "pipe:[4]"}, {0, "/etc/shadow"}, {1, "socket:[4]"}, {2, "/dev/pts/0"}, {3, "pipe:[4]"}, {2, ""}};
    for (const auto& [number, target] : strangers) {
        Sound sandbox;
        sandbox.seen.descriptors[number] = target;
        CHECK(verify(sandbox.seen, sandbox.expected) ==
              "descriptors: number " + std::to_string(number) + " is not expected");
        sandbox.expected.at_gate = false;
        CHECK(sandbox.fault() == "");
    }
    Sound sandbox;
    sandbox.seen.descriptors.erase(1);
    CHECK(sandbox.fault() == "descriptors");
}

TEST_CASE("a cgroup limit that is higher than asked, or absent, is refused") {
    const std::vector<std::pair<std::optional<std::uint64_t> Observed::*, std::string>> limits{
        {&Observed::processes, "processes"}, {&Observed::memory, "memory"}, {&Observed::swap, "swap"}};
    for (const auto& [member, check] : limits) {
        Sound sandbox;
        std::optional<std::uint64_t>& limit = sandbox.seen.*member;
        limit = limit.value_or(0) + 1;
        CHECK(sandbox.fault() == check);
        limit.reset();
        CHECK(sandbox.fault() == check);
        limit = 0;
        CHECK(sandbox.fault() == "");
    }
}

TEST_CASE_FIXTURE(Sound, "a host with no swap needs no swap limit") {
    seen.swap.reset();
    seen.host_has_swap = false;
    CHECK(fault() == "");
}

TEST_CASE_FIXTURE(Sound, "without a cgroup the hard process limit must hold") {
    expected.memory = seen.memory = seen.swap = seen.processes = std::nullopt;
    CHECK(fault() == "");
    for (const std::string line : {"Max processes  64  65", "Max processes  64  unlimited", ""}) {
        seen.limits = "Max core file size  0  0  bytes\n" + line;
        CHECK(fault() == "processes");
    }
}

TEST_CASE_FIXTURE(Sound, "a supervisor may keep the capabilities named and no other") {
    const std::size_t set = seen.status.find("\nCapEff:") - 2;
    seen.status.replace(set, 2, "20");
    CHECK(verify_confined(seen, {1U << CAP_KILL}, 0) == "");
    CHECK(verify_confined(seen, {.capabilities = 1U << CAP_KILL, .has_loop = true}, 0) ==
          "seccomp: it has 1 filters of its own, not 2");
    CHECK(verify_confined(seen, {}, 0) == "capabilities: it has some");
    seen.status.replace(set, 2, "21");
    CHECK(verify_confined(seen, {1U << CAP_KILL}, 0) == "capabilities: it has some");
}

TEST_CASE_FIXTURE(Sound, "the kernel's word on an unconfined or absent process is a refusal") {
    const std::vector<std::string> all{"net", "mnt", "pid", "ipc", "uts"};
    seen = observe(::getpid());
    CHECK(seen.shared_namespaces == all);
    CHECK(seen.descriptors.contains(STDOUT_FILENO));
    CHECK(fault() != "");
    seen = observe(INT_MAX);
    CHECK(seen.shared_namespaces.empty());
    CHECK(seen.unreadable.size() == all.size());
    CHECK(fault() == "user");
}

TEST_CASE_FIXTURE(Sound, "what cannot be read is reported as unreadable") {
    seen.swap.reset();
    seen.host_has_swap.reset();
    CHECK(verify(seen, expected) == "swap: no limit is in force, and /proc/swaps is unreadable");
    seen.unreadable = {"the link of its net namespace"};
    expected.network = true;
    CHECK(verify(seen, expected) == "unreadable: the link of its net namespace cannot be read");
    seen.inherited_filters.reset();
    CHECK(verify(seen, expected) == "seccomp: the count of filters is unreadable");
}

TEST_CASE_FIXTURE(Sound, "the count of filters is exact, but a running agent may add to it") {
    seen.inherited_filters = 0;
    CHECK(verify(seen, expected) == "seccomp: it has 2 filters of its own, not 1");
    CHECK(verify_confined(seen, {}, 0) != "");
    seen.under_init = true;
    CHECK(fault() == "seccomp");
    expected.at_gate = false;
    CHECK(fault() == "");
    seen.under_init = false;
    CHECK(fault() == "seccomp");
    expected.filters = 2;
    CHECK(fault() == "");
    expected.filters = 3;
    CHECK(fault() == "seccomp");
}

TEST_CASE_FIXTURE(
    Sound, "a mount that must be the sandbox's own is refused if the host has it, or if it is absent") {
    expected.mounts[3].own = true;
    seen.host_devices = {"8:1"};
    CHECK(fault() == "");
    seen.host_devices.emplace_back("0:3");
    CHECK(verify(seen, expected) == "mounts: /my view (overlay, the host's) is not expected");
    seen.host_devices.clear();
    expected.mounts.push_back({.path = "/proc/locks", .required = true});
    CHECK(verify(seen, expected) == "mounts: /proc/locks is not covered");
}

TEST_CASE("a scoped server's network has exactly the listeners of its destinations") {
    const std::string table =
        "  sl  local_address rem_address   st\n"
        "   0: 0100637F:1538 00000000:0000 0A\n"
        "   0: 00000000000000000000000001000000:0050 00000000000000000000000000000000:0000 0A\n";
    const cordon::Address database{"127.99.0.1", 5432};
    const cordon::Address web{"::1", 80};
    CHECK(verify_listeners(table, {database, web}) == "");
    CHECK(verify_listeners(table, {web}) == "listeners: 127.99.0.1:5432 is not expected");
    CHECK(verify_listeners(table, {database, web, {"::1", 81}}) == "listeners: [::1]:81 is missing");
    CHECK(verify_listeners("", {web}) == "listeners: they are unreadable");
}
