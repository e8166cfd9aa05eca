#include "inspector/verify/proc.hpp"

#include <doctest/doctest.h>

namespace proc = cordon::inspector::proc;

namespace {

using Pieces = std::vector<std::string_view>;

std::string folder_of(std::string_view membership, std::string_view mountinfo, std::string_view controller) {
    const auto group = proc::group_of(membership, proc::mounts(mountinfo), controller);
    return group ? (group->unified ? "v2 " : "v1 ") + group->folder : "none";
}

}  // namespace

TEST_CASE("split drops empty pieces, and lists matches whole words") {
    CHECK(proc::split(",a,,b c,", ", ") == Pieces{"a", "b", "c"});
    CHECK(proc::split("", ",").empty());
    CHECK(proc::lists("rw,cpu,cpuacct\n", "cpuacct"));
    CHECK_FALSE(proc::lists("errors=remount-ro", "ro"));
    CHECK_FALSE(proc::lists("a,,b", ""));
}

TEST_CASE("a field is found only at the start of a line") {
    const std::string_view status = "Name:\tUid: 9\nUid:\t1\t2\nEmpty:\n";
    CHECK(proc::field(status, "Uid:") == Pieces{"1", "2"});
    CHECK(proc::value(status, "Uid:") == "1");
    CHECK(proc::value(status, "Empty:").empty());
    CHECK(proc::value(status, "Gid:").empty());
}

TEST_CASE("a number is all digits, and fits") {
    CHECK(proc::number("42\n") == 42);
    CHECK(proc::number("1ff", 16) == 511);
    CHECK(proc::number("18446744073709551615") == UINT64_MAX);
    for (const char* text : {"", "\n", "max\n", "unlimited", "-1", "1k", " 1", "18446744073709551616"})
        CHECK_FALSE(proc::number(text));
}

TEST_CASE("mountinfo is read with its escapes, optional fields and an empty source") {
    const auto mounts = proc::mounts(
        "1 0 8:1 /a\\011b /c\\040d\\134\\012 ro,nosuid shared:1 master:2 - ext4 /dev/sda1 rw,x\n"
        "2 1 0:2 / /tmp rw - tmpfs  ro\n");
    REQUIRE(mounts.size() == 2);
    CHECK(mounts[0].root == "/a\tb");
    CHECK(mounts[0].path == "/c d\\\n");
    CHECK(mounts[0].type == "ext4");
    CHECK(mounts[0].options == "rw,x");
    CHECK_FALSE(mounts[0].writable);
    CHECK(mounts[1].type == "tmpfs");
    CHECK(mounts[1].writable);
}

TEST_CASE("a line of mountinfo that cannot be read is a writable mount of no type") {
    for (const char* line : {"x", "1 0 8:1 / /usr ro a b c d", "1 0 8:1 / /usr ro a b - ext4"}) {
        const auto mounts = proc::mounts(line);
        REQUIRE(mounts.size() == 1);
        CHECK(mounts[0].writable);
        CHECK(mounts[0].type.empty());
    }
}

TEST_CASE("interfaces are named before the colon") {
    CHECK(proc::interfaces("Inter-| Receive\n face |bytes\n    lo: 1 2\nenp0s31f6:123456789 2\n") ==
          std::vector<std::string>{"lo", "enp0s31f6"});
}

TEST_CASE("a controller's group is found on v1, on v2 and where both are mounted") {
    const std::string v2 = "1 0 0:1 / /cg/unified rw - cgroup2 none rw\n";
    const std::string both = v2 + "2 0 0:2 / /cg/memory rw - cgroup none rw,cpu,memory\n";
    CHECK(folder_of("0::/a:b\n", v2, "memory") == "v2 /cg/unified/a:b");
    CHECK(folder_of("0::/\n", v2, "memory") == "v2 /cg/unified");
    CHECK(folder_of("3:cpu,memory:/a\n0::/b\n", both, "memory") == "v1 /cg/memory/a");
    CHECK(folder_of("0::/b\n3:cpu,memory:/a\n", both, "memory") == "v1 /cg/memory/a");
    CHECK(folder_of("3:cpu,memory:/a\n0::/b\n", both, "pids") == "v2 /cg/unified/b");
    CHECK(folder_of("3:memory:/a\n0::/b\n", v2, "memory") == "none");
    CHECK(folder_of("", both, "memory") == "none");
}

TEST_CASE("a group outside the mounted subtree is not found") {
    const std::string subtree = "1 0 0:1 /box /cg rw - cgroup2 none rw\n";
    CHECK(folder_of("0::/box/a\n", subtree, "pids") == "v2 /cg/a");
    CHECK(folder_of("0::/box\n", subtree, "pids") == "v2 /cg");
    CHECK(folder_of("0::/boxer\n", subtree, "pids") == "none");
    CHECK(folder_of("0::/\n", subtree, "pids") == "none");
    CHECK(folder_of("0::/box/../a\n", subtree, "pids") == "none");
}
