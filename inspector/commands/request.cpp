#include "inspector/commands/request.hpp"

#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "common/protocol/control.hpp"
#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_head = 64 << 10;
// A client that connects and says nothing must not keep one of a service's places.
constexpr Millis head_timeout{10'000};

bool may_begin_a_head_line(std::string_view begun) {
    const std::string_view word = begun.substr(0, 4);
    return std::string_view("set ").starts_with(word) || std::string_view("tag ").starts_with(word) ||
           word == "\r";
}

// One byte at a time, since this process must never hold the input. If the head was forgotten, that shows
// within the input's first four bytes.
class HeadReader {
public:
    [[nodiscard]] std::string line() {
        std::string text;
        for (char c = next(); c != '\n'; c = next()) {
            text += c;
            if (!may_begin_a_head_line(text)) fail();
        }
        if (text.ends_with('\r')) text.pop_back();
        return text;
    }

    [[noreturn]] static void fail() {
        reject(
            R"(--request: send lines of "set NAME=VALUE" or "tag KEY=VALUE", an empty line, and then the input)");
    }

private:
    char next() {
        if (++size_ > max_head) reject("--request: the lines before the input pass 64 KiB; shorten them");
        if (!wait_readable(STDIN_FILENO, std::max(due_ - now(), Millis(0))))
            reject("--request: no empty line came within 10 s; send one before the input");
        char c = 0;
        if (::read(STDIN_FILENO, &c, 1) != 1) fail();
        return c;
    }

    Millis due_ = now() + head_timeout;
    std::size_t size_ = 0;
};

}  // namespace

RunOptions with_request_head(RunOptions options) {
    if (!options.input.empty()) reject("--request reads the input from stdin; remove --input");
    HeadReader head;
    for (std::string line = head.line(); !line.empty(); line = head.line()) {
        if (line.size() < 4) HeadReader::fail();
        (line.starts_with("set ") ? options.settings : options.tags).push_back(line.substr(4));
    }
    return options;
}

}  // namespace cordon::inspector
