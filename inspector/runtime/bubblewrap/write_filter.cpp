// Run by the build: writes the filter that every sandbox has to stdout, for the inspector to carry.
#include <unistd.h>

#include "inspector/runtime/syscalls.hpp"

int main() {
    // Or libseccomp would ask the building machine whether a filter may kill a process.
    constexpr unsigned since_linux_4_14 = 3;
    if (seccomp_api_set(since_linux_4_14) != 0) return 1;
    constexpr std::uint32_t by_default = SCMP_ACT_ERRNO(ENOSYS);
    cordon::Filter filter(by_default);
    filter.search_as_tree();
    for (const cordon::Rule& rule : cordon::inspector::sandbox_rules()) {
        if (rule.action != by_default) filter.add(rule);
    }
    return filter.export_to(STDOUT_FILENO) ? 0 : 1;
}
