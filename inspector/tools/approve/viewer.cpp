#include "inspector/tools/approve/viewer.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "common/json/json.hpp"
#include "common/protocol/control.hpp"
#include "common/sys/confine.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "common/text/waiting_call.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_answer = std::size_t{2} << 30;
constexpr int levels_shown = 2 + argument_levels_shown;  // The list and a call come first.

std::string call_for_scrolling(const json::Value& call) {
    std::string text = '\n' + call_as_text(call);
    // The agent chooses how long its request is, and so what scrolls away. What matters is said again.
    constexpr std::ptrdiff_t small_screen = 20;
    const std::ptrdiff_t rows = std::ranges::count(text, '\n') + std::ssize(text) / 80;
    if (rows > small_screen) {
        text += fmt::format(
            "That request to {} is about {} lines long: scroll up and read all of it.\nAsked because: {}\n",
            call["sink"].string(), rows, call["reason"].string());
    }
    return text;
}

bool print_waiting(const Confined& /*proof*/, std::span<const Fd> sockets, const Viewing& how) {
    json::Array calls;
    for (const Fd& socket : sockets) {
        // A run that has just ended gives no answer, and has nothing waiting.
        const std::string answer = read_all(socket.get(), max_answer).value_or("");
        const auto listed =
            json::parse(answer, {.depth = 2 * json::max_depth, .levels = how.json ? 2 : levels_shown});
        if (!listed) continue;
        for (const json::Value& call : listed->array()) {
            if (!how.only_call || call["call"].integer() == how.only_call) calls.push_back(call);
        }
    }
    if (how.only_call && calls.empty()) return false;
    if (how.json) return write_all(STDOUT_FILENO, visible(json::dump(calls)) + '\n');
    std::string text = calls.empty() ? "No call waits.\n" : "";
    for (const json::Value& call : calls) text += call_for_scrolling(call);
    return write_all(STDOUT_FILENO, visible(text));
}

}  // namespace

bool view_waiting(std::span<const Fd> sockets, const Viewing& how) {
    const pid_t child = must(::fork(), "start a process");
    if (child == 0) {
        Filter filter(SCMP_ACT_KILL_PROCESS);
        filter.add(runtime_rules);
        // Nothing else may be read, since stdout may be a terminal, and so the keyboard too.
        for (const Fd& socket : sockets) filter.add(allow(SCMP_SYS(read)).on(socket.get()));
        filter.add(allow(SCMP_SYS(write)).on(STDOUT_FILENO));
        ::close(STDIN_FILENO);
        const auto proof = drop_privileges(uids::reader, Keep::nothing) ? confine(filter) : std::nullopt;
        ::_exit(proof && print_waiting(*proof, sockets, how) ? 0 : 1);
    }
    int status = 0;
    must(::waitpid(child, &status, 0), "wait for a process");
    return status == 0;
}

}  // namespace cordon::inspector
