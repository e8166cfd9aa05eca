// Where a memory limit comes from when this process was given no cgroup to divide.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cordon::inspector {

// With CORDON_CGROUP=container, the limit of the cgroup that this process is in stands in for the
// sandboxes' own, and a Failure says if there is none. Without that variable, nothing.
[[nodiscard]] std::optional<std::uint64_t> container_memory_limit();

// Asks the user's systemd to move this process into a delegated scope. True once it is there; false if there
// is no such systemd, or on a second call.
[[nodiscard]] bool enter_user_scope();

// The ways to a cgroup that are open to this user.
[[nodiscard]] std::string cgroup_advice();

}  // namespace cordon::inspector
