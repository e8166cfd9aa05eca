// cordon pending, approve, deny and watch. This process hears only numbers and fixed words from a guard.
#include <poll.h>
#include <sys/socket.h>
#include <termios.h>

#include <algorithm>
#include <set>

#include "common/sys/kill.hpp"
#include "inspector/console.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/tools/approve/other_accounts.hpp"
#include "inspector/tools/approve/viewer.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/live_run.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis look_again{300};

// A run is known by its folder, or, if it is another account's, by its id alone.
std::vector<fs::path> reachable_runs(const fs::path& state) {
    std::vector<fs::path> runs = list_runs(state);
    for (const std::string& id : runs_for_approvers()) {
        if (std::ranges::count(runs, state / id) == 0) runs.emplace_back(id);
    }
    return runs;
}

fs::path find_reachable(const fs::path& state, const std::string& name) {
    std::vector<fs::path> runs = reachable_runs(state);
    std::erase_if(runs, [&name](const fs::path& run) { return !run.filename().string().starts_with(name); });
    if (runs.size() > 1) reject("{} runs start with \"{}\"; give more of the id", runs.size(), name);
    return runs.empty() ? find_run(state, name) : runs.front();
}

// The socket on which the answer comes. Empty if the run is not live.
Fd ask_guard(const fs::path& run, const json::Value& request) {
    Fd socket = run.has_parent_path() ? connect_to_guard(run) : connect_as_approver(run);
    if (!socket || !write_all(socket.get(), json::dump(request) + '\n')) return {};
    return socket;
}

// Null from a guard that has ended, or is paused.
json::Value short_answer(const Fd& socket, Millis patience) {
    if (!socket || !wait_readable(socket.get(), patience)) return {};
    return json::parse(read_all(socket.get(), 4096).value_or("")).value_or(json::Value());
}

std::vector<std::int64_t> waiting_numbers(const fs::path& run, const char* which = "numbers") {
    std::vector<std::int64_t> numbers;
    const json::Value answer =
        short_answer(ask_guard(run, json::Object{{"pending", which}}), gateway_timeout);
    for (const json::Value& number : answer.array()) numbers.push_back(number.integer().value_or(0));
    return numbers;
}

bool send_verdict(const fs::path& run, std::int64_t call, bool approved) {
    constexpr Millis busy_guard{60'000};
    const Fd socket = ask_guard(run, json::Object{{"call", call}, {"approve", approved}});
    const json::Value answer = short_answer(socket, busy_guard);
    if (answer["reason"].string() == "own_run") {
        reject(
            "run {} is your own, and the baseline lets only another member of its `approvers` decide; ask "
            "one, "
            "or end the run with `cordon stop`",
            run.filename().string());
    }
    return answer["accepted"].is_true();
}

// Nothing at the end of the input.
std::optional<std::string> read_word() {
    std::string word;
    for (char c = 0; c != '\n';) {
        if (::read(STDIN_FILENO, &c, 1) != 1) return std::nullopt;
        if (c > ' ' && word.size() < 16) word += c;
    }
    return json::fold_case(word);
}

// Shows one call and takes the verdict on it. False once the input has ended.
bool put_to_operator(const fs::path& run, std::int64_t call) {
    const std::array socket{ask_guard(run, json::Object{{"pending", "calls"}})};
    if (!view_waiting(socket, {.only_call = call})) return true;
    if (::isatty(STDOUT_FILENO) == 1) write_all(STDOUT_FILENO, "\a");
    while (true) {
        // What was typed before this call was shown is no answer to it.
        ::tcflush(STDIN_FILENO, TCIFLUSH);
        const std::string prompt = fmt::format("Approve call {} of run {}?", call, run.filename().string());
        write_all(STDOUT_FILENO,
                  paint(prompt, Colour::yellow, wants_colour(STDOUT_FILENO)) + " [y]es, [n]o, [s]kip: ");
        while (!wait_readable(STDIN_FILENO, look_again)) {
            if (std::ranges::count(waiting_numbers(run), call) != 0) continue;
            say("\nIt no longer waits.");
            return true;
        }
        const auto word = read_word();
        if (!word) return false;
        if (word == "s" || word == "skip") return true;
        const bool approved = word == "y" || word == "yes";
        if (!approved && word != "n" && word != "no") continue;
        if (send_verdict(run, call, approved)) {
            say("{}.", approved ? "Approved" : "Denied");
        } else {
            say("Too late: it no longer waits.");
        }
        return true;
    }
}

}  // namespace

int pending_command(const Options& options) {
    const fs::path state = state_folder(options.state);
    std::vector<Fd> sockets;
    for (const fs::path& run :
         options.run.empty() ? reachable_runs(state) : std::vector{find_reachable(state, options.run)}) {
        if (waiting_numbers(run).empty()) continue;
        if (Fd socket = ask_guard(run, json::Object{{"pending", "calls"}}))
            sockets.push_back(std::move(socket));
    }
    std::ignore = view_waiting(sockets, {.json = options.json});
    return 0;
}

int verdict_command(const Options& options, bool approved) {
    const fs::path run = find_reachable(state_folder(options.state), options.run);
    const auto call = proc::number(options.call);
    if (!call) reject("CALL is a call's number, such as 7; see `cordon pending`");
    if (!send_verdict(run, static_cast<std::int64_t>(*call), approved)) {
        reject("call {} of run {} does not wait for you, so nothing was done; see `cordon pending`", *call,
               run.filename().string());
    }
    say("call {} of run {} is {}", *call, run.filename().string(), approved ? "approved" : "denied");
    return 0;
}

int watch_command(const Options& options) {
    const fs::path state = state_folder(options.state);
    say("Watching {} for calls that wait. Ctrl-C stops.", state.string());
    std::set<std::pair<fs::path, std::int64_t>> shown;
    while (true) {
        for (const fs::path& run : reachable_runs(state)) {
            for (const std::int64_t call : waiting_numbers(run, "decidable")) {
                if (shown.emplace(run, call).second && !put_to_operator(run, call)) return 0;
            }
        }
        // With no event asked for, it ends early only if nobody is left to read the questions.
        pollfd output{.fd = STDOUT_FILENO};
        if (::poll(&output, 1, static_cast<int>(look_again.count())) > 0) return 0;
    }
}

}  // namespace cordon::inspector
