// The filter that the inspector carries is a tree. It must answer as the plain list of its rules does.
#include <doctest/doctest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstring>
#include <random>

#include "inspector/embedded.hpp"
#include "inspector/process.hpp"
#include "inspector/runtime/syscalls.hpp"

CORDON_EMBED(carried_filter, "inspector/runtime/bubblewrap/filter.bpf")

namespace {

using Program = std::vector<sock_filter>;

Program program_in(std::string_view bytes) {
    Program program(bytes.size() / sizeof(sock_filter));
    std::memcpy(program.data(), bytes.data(), bytes.size());
    return program;
}

Program plain_list() {
    cordon::Filter filter(SCMP_ACT_ERRNO(ENOSYS));
    for (const cordon::Rule& rule : cordon::inspector::sandbox_rules()) {
        if (rule.action != SCMP_ACT_ERRNO(ENOSYS)) filter.add(rule);
    }
    const cordon::Fd file = cordon::inspector::make_memory_file();
    REQUIRE(filter.export_to(file.get()));
    return program_in(cordon::inspector::content_of(file));
}

std::uint32_t verdict(const Program& program, const seccomp_data& call) {
    std::array<std::uint32_t, sizeof call / 4> words{};
    std::memcpy(words.data(), &call, sizeof call);
    std::uint32_t held = 0;
    for (std::size_t at = 0;; ++at) {
        const sock_filter& step = program.at(at);
        switch (step.code) {
            case BPF_RET: return step.k;
            case BPF_LD | BPF_ABS: held = words.at(step.k / 4); break;
            case BPF_ALU | BPF_AND: held &= step.k; break;
            case BPF_JMP: at += step.k; break;
            case BPF_JMP | BPF_JEQ: at += held == step.k ? step.jt : step.jf; break;
            case BPF_JMP | BPF_JGT: at += held > step.k ? step.jt : step.jf; break;
            case BPF_JMP | BPF_JGE: at += held >= step.k ? step.jt : step.jf; break;
            default: FAIL("an unknown instruction: ", step.code);
        }
    }
}

}  // namespace

TEST_CASE("the carried filter answers every call as the list of rules does") {
    const Program tree = program_in(carried_filter()), list = plain_list();
    const std::uint32_t native = seccomp_arch_native();
    CHECK(verdict(tree, {SCMP_SYS(read), native}) == SCMP_ACT_ALLOW);
    CHECK(verdict(tree, {SCMP_SYS(ptrace), native}) == SCMP_ACT_ERRNO(EPERM));
    CHECK(verdict(tree, {SCMP_SYS(read), SCMP_ARCH_X86}) == SCMP_ACT_KILL_PROCESS);

    std::vector<seccomp_data> calls;
    for (int number = -1; number < 1024; ++number) {
        constexpr int x32 = 0x4000'0000;
        calls.insert(calls.end(), {{number, native}, {number | x32, native}});
    }
    // Arguments that meet each rule's conditions, and some that miss them by one bit.
    std::mt19937 random(1);
    for (const cordon::Rule& rule : cordon::inspector::sandbox_rules()) {
        seccomp_data call{rule.call, native};
        for (const scmp_arg_cmp& condition : std::span(rule.conditions).first(rule.count))
            call.args[condition.arg] = condition.datum_b;
        calls.push_back(call);
        for (unsigned miss = 0; miss < 50 * rule.count; ++miss)
            calls.emplace_back(call).args[random() % 3] ^= std::uint64_t{1} << (random() % 64);
    }
    for (const seccomp_data& call : calls) {
        CAPTURE(call.nr);
        CHECK(verdict(tree, call) == verdict(list, call));
    }
}
