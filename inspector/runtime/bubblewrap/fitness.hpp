// Part of the gate: whether the program could start, and read what it is granted, judged from inside.
#pragma once

#include "inspector/runtime/bubblewrap/gate.hpp"

namespace cordon::gate {

// The file of that name, on `search` if the name has no slash. Null if there is none. Valid until the next
// call.
[[nodiscard]] const char* find_program(const char* name, const char* search);

// Follows "#!" lines. With `thorough` it also has the loader look for the libraries, which runs none of their
// code. If the program could not start, `detail` says what it lacks.
[[nodiscard]] Problem judge_program(const char* file, const char* search, char** envp, bool thorough,
                                    Text& detail);

// Names the first such file in `found`, among the first 20,000.
void find_unreadable(const char* folder, Text& found);

}  // namespace cordon::gate
