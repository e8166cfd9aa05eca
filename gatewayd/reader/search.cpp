// cordon audit search. Each run has a reader of its own, so that one run's bytes cannot hide another's rows.
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/wait.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <thread>

#include "common/protocol/wire.hpp"
#include "common/text/failure.hpp"
#include "common/text/suggest.hpp"
#include "gatewayd/guard/reason.hpp"
#include "gatewayd/reader/output.hpp"
#include "gatewayd/reader/privileges.hpp"
#include "gatewayd/reader/show.hpp"
#include "gatewayd/reader/verbs.hpp"
#include "gatewayd/reader/verdict.hpp"

namespace cordon::reader {
namespace {

constexpr std::size_t max_folder_list = 1 << 30;

// A mistyped word would find nothing, and so pass for a clean history.
void check_reason(std::string_view word) {
    Words known;
    for (const gatewayd::ReasonInfo& reason : gatewayd::reasons) known.push_back(reason.word);
    for (const EndingInfo& ending : endings) known.push_back(ending.word);
    known.insert(known.end(), wire::refusal_words.begin(), wire::refusal_words.end());
    // Those of `definition` and `instructions` rows, of `connection_failed` rows, and of `revision` rows.
    known.insert(known.end(), {"missing", "invalid", "changed", "unlisted", "no_tools", "needs_pin"});
    known.insert(known.end(), {"unresolved", "refused", "unreachable", "timeout", "dialer_lost"});
    known.insert(known.end(), {"malformed", "stale", "unknown_alias"});
    if (std::ranges::count(known, word) == 0)
        reject("--reason: no row can have \"{}\"; {}", word, suggest(word, known));
}

bool is_wanted(const StoredRow& row, const Query& query) {
    if (row.is_setup() || row.kind() == "transcript") return false;
    // That a run had a sink does not mean that it used it.
    if (!query.sink.empty() &&
        (row.kind() == "definition" || row.kind() == "server" || row.kind() == "instructions"))
        return false;
    return !query.since_us || row.number(Column::time_us) >= *query.since_us;
}

int search_run(const Stored& run, const Query& query) {
    const auto print = [&](const StoredRow& row) {
        if (!is_wanted(row, query)) return;
        if (!query.json) return put_line(fmt::format("{:<12}  {}", run.name, table_line(row)));
        json::Object line = row.members();
        line.insert(line.begin(), {"run", run.name});
        put_line(json::dump(std::move(line)));
    };
    const bool whole = obstacle(run).empty() && each_row(run, print, {query.sink, query.reason});
    // A run that was never built had no calls.
    const json::Value report = run.report.json();
    if (!whole && obstacle(run).empty() && report.is_object() && !report["built"].is_true()) return 0;
    // Every row is checked, since an edit can take one out of the selection.
    const std::string trouble = whole ? doubt_about(run, query.live) : explain_unread(run);
    if (trouble.empty()) return 0;
    complain(fmt::format("run {}: {}", run.name, trouble));
    return 1;
}

// One run's reader, and the pipe that it prints to.
class Searcher {
public:
    Searcher(std::string path, const Query& query, const Confinement& confinement)
        : folder_(std::move(path)) {
        std::array<int, 2> ends{};
        must(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
        output_.reset(ends[0]);
        const Fd its_end(ends[1]);
        pid_ = must(::fork(), "start a process");
        if (pid_ != 0) return;
        ::_exit(report_failures([&] {
            must(::dup2(its_end.get(), STDOUT_FILENO), "place a descriptor");
            must(::close_range(3, ~0U, 0), "close descriptors");
            const Stored run = open_stored(folder_, Access::read);
            confinement.enter();
            return search_run(run, query);
        }));
    }

    // Passes on what it prints. True if it read the whole run.
    bool finish() {
        std::array<char, 16 << 10> block{};
        ssize_t got = 0;
        while ((got = ::read(output_.get(), block.data(), block.size())) > 0)
            put({block.data(), static_cast<std::size_t>(got)});
        int status = 0;
        must(::waitpid(pid_, &status, 0), "wait for a process");
        if (WIFSIGNALED(status))
            complain(fmt::format("{}: its reader was killed by signal {}", folder_, WTERMSIG(status)));
        return status == 0;
    }

private:
    std::string folder_;
    Fd output_;
    pid_t pid_ = 0;
};

}  // namespace

int search_each(const Query& query) {
    if (!query.reason.empty()) check_reason(query.reason);
    const std::string folders = read_all(STDIN_FILENO, max_folder_list).value_or("");
    const Confinement confinement(Access::read);
    sqlite3_initialize();  // Once, for every reader.
    const std::size_t at_once = std::clamp(2 * std::thread::hardware_concurrency(), 2U, 32U);
    if (!query.json) put_line(fmt::format("{:<12}  {}", "RUN", table_heading()));
    std::deque<Searcher> working;
    bool whole = true;
    const auto finish_oldest = [&] {
        whole = working.front().finish() && whole;
        working.pop_front();
    };
    for (const auto folder : std::views::split(folders, '\0')) {
        if (folder.empty()) continue;
        if (working.size() == at_once) finish_oldest();
        working.emplace_back(std::string(folder.begin(), folder.end()), query, confinement);
    }
    while (!working.empty()) finish_oldest();
    return whole ? 0 : 1;
}

}  // namespace cordon::reader
