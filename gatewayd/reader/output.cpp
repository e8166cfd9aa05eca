#include "gatewayd/reader/output.hpp"

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"

namespace cordon::reader {
namespace {

// Not stdio, which asks the terminal about itself.
std::string unwritten;

void flush() {
    if (!write_all(STDOUT_FILENO, std::exchange(unwritten, {})))
        throw Failure{Ending::output_failed, fmt::format("cannot write to stdout: {}", last_error())};
}

}  // namespace

void put(std::string_view bytes) {
    unwritten += bytes;
    if (unwritten.size() >= 64 << 10) flush();
}

void put_line(std::string_view text) {
    put(printable(text) + '\n');
}

void complain(std::string_view message) {
    write_all(STDOUT_FILENO, std::exchange(unwritten, {}));
    write_all(STDERR_FILENO, "cordon: " + printable(message) + '\n');
}

int report_failures(const std::function<int()>& work) {
    unwritten.clear();  // After a fork it is the parent's.
    try {
        const int code = work();
        flush();
        return code;
    } catch (const Failure& failure) {
        complain(failure.message);
        return info(failure.ending).exit_code;
    }
}

}  // namespace cordon::reader
