// Parsers for the kernel's text files. All are pure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::inspector::proc {

// The pieces between any of `separators`, without empty ones.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, std::string_view separators);
[[nodiscard]] bool lists(std::string_view list, std::string_view word);

// The words after `name` on the line that starts with it: status, limits, memory.events.
[[nodiscard]] std::vector<std::string_view> field(std::string_view text, std::string_view name);
// The first of those; empty if there is none.
[[nodiscard]] std::string_view value(std::string_view text, std::string_view name);
// Nothing for "max", "unlimited" or anything else that is no number.
[[nodiscard]] std::optional<std::uint64_t> number(std::string_view text, int base = 10);

struct Mount {
    std::string root, path, type, options;  // `options` are the file system's.
    bool writable = true;
    std::string device;  // Two mounts share inodes only if they share this.
};
// A line that cannot be read gives a writable mount of no known type, which no check accepts.
[[nodiscard]] std::vector<Mount> mounts(std::string_view mountinfo);

[[nodiscard]] std::vector<std::string> interfaces(std::string_view net_dev);

struct Group {
    std::string folder, top;  // The group's folder, and the mount point above it.
    bool unified = false;
};
// Where `controller` puts a process, given its /proc/PID/cgroup and our own mounts.
[[nodiscard]] std::optional<Group> group_of(std::string_view membership, const std::vector<Mount>& mounts,
                                            std::string_view controller);

}  // namespace cordon::inspector::proc
