#include "inspector/tools/approve/viewer.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "common/json/json.hpp"
#include "common/protocol/control.hpp"
#include "common/sys/confine.hpp"
#include "common/text/answer.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "common/text/waiting_call.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_answer = std::size_t{2} << 30;
constexpr int levels_shown = 2 + argument_levels_shown;  // The list and a call come first.

// The viewer has no stderr. It exits with 0, with the errno of its write, or with one of these.
constexpr int call_is_gone = 254;
constexpr int not_confined = 255;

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

int print(std::string_view text) {
    return write_all(STDOUT_FILENO, visible(text)) ? 0 : errno;
}

int print_waiting(const Confined& /*proof*/, std::span<const Fd> sockets, const Viewing& how) {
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
    if (how.only_call && calls.empty()) return call_is_gone;
    if (how.json) return print(json::dump(calls) + '\n');
    std::string text = calls.empty() ? "No call waits.\n" : "";
    for (const json::Value& call : calls) text += call_for_scrolling(call);
    return print(text);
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
        ::_exit(proof ? print_waiting(*proof, sockets, how) : not_confined);
    }
    int status = 0;
    must(::waitpid(child, &status, 0), "wait for a process");
    if (WIFSIGNALED(status))
        refuse("the process that shows the calls was killed: {}", ::strsignal(WTERMSIG(status)));
    const int code = WEXITSTATUS(status);
    if (code == not_confined) refuse("cannot confine the process that shows the calls; see `cordon check`");
    if (code != 0 && code != call_is_gone) fail_unless_reader_left(code);
    return code == 0;
}

}  // namespace cordon::inspector
