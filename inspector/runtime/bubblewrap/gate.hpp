// The contract with the gate: the first program in a bubblewrap sandbox, which becomes the real one
// only when told to. It is built into the inspector, not installed.
#pragma once

#include <array>
#include <cstdint>

namespace cordon::gate {

inline constexpr const char* path = "/.cordon/gate";
inline constexpr const char* terminal_path = "/dev/pts/0";

enum Slot : int { channel = 3, orders, real_stderr, first_free };

// The orders are NUL-terminated strings, each after one of these letters.
enum Tag : char {
    program = 'p',
    argument = 'a',
    variable = 'e',
    workdir = 'd',
    readable = 'r',
    writable = 'w',
    scratch = 's',  // Writable too, but the sandbox's own, so access needs no check.
    process_limit = 'n',
    thorough = 'c',  // For a rehearsal, which has time to look at libraries and at each granted file.
    terminal =
        't',      // The path of the terminal that replaces its streams. It exists by the time of admission.
    mover = 'm',  // There is a workspace; see mover.hpp.
    // Only sockets that the sandbox made itself can be reached.
    own_named_sockets = 'u',
    own_abstract_sockets = 'b',
};

// The versions of Landlock that those two need.
inline constexpr int named_sockets_abi = 9, abstract_sockets_abi = 6;

enum class Problem : std::int32_t {
    none,
    setup,
    program,
    workdir,
    access,
    filter,
    interpreter,
    byte_order_mark,
    library
};

using Text = std::array<char, 256>;

// Sent once. The kernel adds the sender's pid.
struct Report {
    Problem problem;
    std::int32_t error;
    std::int32_t index;  // For `access`: which of the readable and writable paths.
    Text detail;         // What is missing. With no problem, a granted file that cannot be read.
};

}  // namespace cordon::gate
