// What a bubblewrap sandbox contains, said three ways: to bubblewrap, to the gate and to the verifier.
#pragma once

#include "inspector/runtime/bubblewrap/bubblewrap.hpp"

namespace cordon::inspector {

struct Layout {
    Layout(const Site& site, const Blueprint& blueprint);

    std::vector<std::string> arguments;
    std::vector<Fd> files;  // For the descriptors from gate::first_free on.
    std::vector<Staged> staged;
    std::string orders;
    std::vector<ExpectedMount> mounts;

private:
    void add(std::initializer_list<std::string> words) { arguments.insert(arguments.end(), words); }
    void order(char tag, std::string_view text);
    std::string pass(Fd file);
    void add_system(bool network);
    void add_scratch(const Limits& limits);
    void add_grants(const Blueprint& blueprint);
    void show(Staged item, const fs::path& target, bool writable);
    void add_program(const Blueprint& blueprint);
};

}  // namespace cordon::inspector
