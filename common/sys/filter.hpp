// System call filters as tables. What a table does not name gets the filter's default action.
#pragma once

#include <seccomp.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>

namespace cordon {

struct Rule {
    int call;
    std::uint32_t action;
    unsigned count = 0;
    std::array<scmp_arg_cmp, 2> conditions{};

    [[nodiscard]] constexpr Rule where(scmp_arg_cmp condition) const {
        Rule narrower = *this;
        narrower.conditions.at(narrower.count++) = condition;
        return narrower;
    }
    [[nodiscard]] constexpr Rule bits(unsigned index, std::uint64_t mask, std::uint64_t value) const {
        return where({index, SCMP_CMP_MASKED_EQ, mask, value});
    }
    // The kernel ignores the upper half of an int argument, so the comparison must too.
    [[nodiscard]] constexpr Rule arg(unsigned index, std::uint64_t value) const {
        return bits(index, 0xffffffff, value & 0xffffffff);
    }
    // Only where the first argument is this descriptor.
    [[nodiscard]] constexpr Rule on(int fd) const { return arg(0, static_cast<std::uint64_t>(fd)); }
};

constexpr Rule allow(int call) {
    return {call, SCMP_ACT_ALLOW};
}

// The call does nothing and fails with `error`, or reports success if that is 0.
constexpr Rule answer(int call, int error) {
    return {call, SCMP_ACT_ERRNO(static_cast<std::uint32_t>(error))};
}

class Filter {
public:
    // A call made through another architecture's table always kills.
    explicit Filter(std::uint32_t default_action);

    // Makes the filter a binary search. A long table then loads faster, since the kernel runs a new filter
    // once for every system call that exists.
    void search_as_tree();
    void add(const Rule& rule);
    void add(std::span<const Rule> rules);

    // Both fail if any rule was rejected.
    [[nodiscard]] bool load() const;
    [[nodiscard]] bool export_to(int fd) const;

private:
    std::unique_ptr<void, void (*)(void*)> context_;
    bool good_;
};

}  // namespace cordon
