// What a bubblewrap sandbox contains, said three ways: to bubblewrap, to the gate and to the verifier.
#pragma once

#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/runtime/syscalls.hpp"

namespace cordon::inspector {

struct Layout {
    Layout(const Site& site, const Blueprint& blueprint, const std::string& cgroup_name);

    std::vector<std::string> arguments;
    std::vector<Fd> files;  // For the descriptors from gate::first_free on.
    std::vector<Staged> staged;
    std::string orders;
    std::vector<ExpectedMount> mounts;
    std::uint64_t filters = 0;

private:
    void add(std::initializer_list<std::string> words) { arguments.insert(arguments.end(), words); }
    void order(char tag, std::string_view text);
    std::string pass(Fd file);
    // Binds what `item` makes on the stage where and as `expected` says.
    void show(Staged item, ExpectedMount expected);

    void add_system(const Blueprint& blueprint, const std::string& cgroup_name);
    void add_scratch(const Limits& limits, const std::vector<Prepared>& prepared);
    void add_grants(const Blueprint& blueprint);
    void add_grant(const Grant& grant, As as);
    void add_socket_scope(const Blueprint& blueprint);
    void add_filters();
    void add_program(const Blueprint& blueprint);

    Narrowing narrowing_;
};

}  // namespace cordon::inspector
