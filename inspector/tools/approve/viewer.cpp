#include "inspector/tools/approve/viewer.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "common/json/json.hpp"
#include "common/protocol/control.hpp"
#include "common/sys/confine.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"

namespace cordon::inspector {
namespace {

constexpr std::array viewer_rules{
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)).on(STDOUT_FILENO),
};

constexpr std::size_t max_answer = std::size_t{2} << 30;
// The list, a call, and this many levels of its arguments get a line for each value.
constexpr int levels_shown = 2 + 4;

// Strings stay in JSON's quotes, so a newline in one cannot start a line that looks like ours.
void indent_to(std::string& out, const json::Value& value, const std::string& margin) {
    const std::string inner = margin + "  ";
    if (!value.object().empty()) {
        for (const json::Member& member : value.object()) {
            out += &member == value.object().data() ? "{\n" : ",\n";
            out += inner + json::dump(member.key) + ": ";
            indent_to(out, member.value, inner);
        }
        out += '\n' + margin + '}';
    } else if (!value.array().empty()) {
        for (const json::Value& item : value.array()) {
            out += &item == value.array().data() ? "[\n" : ",\n";
            out += inner;
            indent_to(out, item, inner);
        }
        out += '\n' + margin + ']';
    } else {
        json::dump_to(out, value);
    }
}

std::string call_as_text(const json::Value& call) {
    std::string text =
        fmt::format("\nrun {}, call {}, to {}\n  asked because: {}\n  labels: {}\n  denied in: {} s\n",
                    call["run"].string(), call["call"].digits(), call["sink"].string(),
                    call["reason"].string(), call["labels"].string(), call["seconds_left"].digits());
    text += fmt::format("  account: {}\n", json::dump(call["account"]));
    std::string sources;
    for (const json::Value& source : call["untrusted_by"].array())
        sources.append(sources.empty() ? "" : ", ").append(source.string());
    if (!sources.empty()) text += fmt::format("  untrusted by: {}\n", sources);
    for (const auto& [name, value] : call["params"].object())
        text += fmt::format("  parameter {}: {}\n", name, json::dump(value));
    for (const char* part : {"target", "headers", "arguments"}) {
        if (call.find(part) == nullptr) continue;
        text += fmt::format("  {}: ", part);
        indent_to(text, call[part], "  ");
        text += '\n';
    }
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
    for (const json::Value& call : calls) text += call_as_text(call);
    return write_all(STDOUT_FILENO, visible(text));
}

}  // namespace

bool view_waiting(std::span<const Fd> sockets, const Viewing& how) {
    const pid_t child = must(::fork(), "start a process");
    if (child == 0) {
        Filter filter(SCMP_ACT_KILL_PROCESS);
        filter.add(runtime_rules);
        filter.add(viewer_rules);
        ::close(STDIN_FILENO);
        const auto proof = drop_privileges(uids::reader, Keep::nothing) ? confine(filter) : std::nullopt;
        ::_exit(proof && print_waiting(*proof, sockets, how) ? 0 : 1);
    }
    int status = 0;
    must(::waitpid(child, &status, 0), "wait for a process");
    return status == 0;
}

}  // namespace cordon::inspector
