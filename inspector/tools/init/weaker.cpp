#include "inspector/tools/init/weaker.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "common/sys/core_pattern.hpp"
#include "inspector/runtime/cgroup.hpp"

namespace cordon::inspector {

std::string WeakerOption::toml() const {
    return fmt::format("# {}\n{} = \"{}\"\n", why, key, value);
}

std::vector<WeakerOption> weaker_options() {
    std::vector<WeakerOption> options;
    const Fd pattern(::open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC));
    if (read_core_handler(pattern.get()) == CoreHandler::pipe) {
        options.push_back({"piped_core_handler", "pin-limit",
                           "This host pipes crashes to a program; a pinned core limit stops that."});
    }
    if (find_cgroup_parents(false).empty()) {
        options.push_back({"cgroup", "if-available",
                           "This user can make no cgroup here, so limits.memory is not enforced."});
    }
    return options;
}

}  // namespace cordon::inspector
