// How a command prints its answer. A run's result is not printed this way, since losing that is a failure.
#pragma once

#include <unistd.h>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"

namespace cordon {

// `error` is from a write to stdout that failed. A reader such as `head` leaves on purpose.
inline void fail_unless_reader_left(int error) {
    if (error == EPIPE) return;
    throw Failure{Ending::output_failed, fmt::format("cannot write to stdout: {}", std::strerror(error))};
}

inline void print_answer(std::string_view text) {
    if (!write_all(STDOUT_FILENO, text)) fail_unless_reader_left(errno);
}

}  // namespace cordon
