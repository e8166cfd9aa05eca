// Run by the build: writes the filter that every sandbox has to stdout, for the inspector to carry.
#include <unistd.h>

#include "inspector/runtime/syscalls.hpp"

int main() {
    constexpr std::uint32_t by_default = SCMP_ACT_ERRNO(ENOSYS);
    cordon::Filter filter(by_default);
    filter.search_as_tree();
    for (const cordon::Rule& rule : cordon::inspector::sandbox_rules()) {
        if (rule.action != by_default) filter.add(rule);
    }
    return filter.export_to(STDOUT_FILENO) ? 0 : 1;
}
