// cordon audit search. Each run has a reader of its own, so that one run's bytes cannot hide another's rows.
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <ranges>
#include <thread>

#include "common/http/target.hpp"
#include "common/protocol/wire.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "common/text/suggest.hpp"
#include "gatewayd/guard/reason.hpp"
#include "gatewayd/reader/index.hpp"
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
    known.emplace_back("above_ceiling");         // It marks the rows of a request that passed its ceiling.
    known.emplace_back("too_many_connections");  // Stored runs of release 0.1 can have this refusal.
    if (std::ranges::count(known, word) == 0)
        reject("--reason: no row can have \"{}\"; {}", word, suggest(word, known));
}

// What a run's reader prints does not depend on the query, so that the index can keep it for any other. It is
// a line for each tag, and then for each row a line of these fields, with tabs between them:
//   the time; the sink and the reason, as JSON strings; the row as JSON; the row as a line of the table
constexpr std::string_view tag_mark = "tag\t";

std::string as_field(std::string_view text) {
    return printable(json::dump(text));
}

void put_searchable(const Stored& run, const StoredRow& row) {
    if (row.kind() == "config") {
        const json::Value config = json::parse(row.text(Column::detail)).value_or(json::Value());
        for (const auto& [key, value] : config["tags"].object())
            put_line(std::string(tag_mark) + as_field(key + '=' + std::string(value.string())));
    }
    if (row.is_setup() || row.kind() == "transcript") return;
    // That a run had a sink does not mean that it used it.
    const bool is_use = row.kind() != "definition" && row.kind() != "server" && row.kind() != "instructions";
    json::Object line = row.members();
    line.insert(line.begin(), {"run", run.name});
    put_line(fmt::format("{}\t{}\t{}\t{}\t{:<12}  {}", row.number(Column::time_us),
                         as_field(is_use ? row.text(Column::sink) : ""), as_field(row.text(Column::reason)),
                         json::dump(std::move(line)), run.name, table_line(row)));
}

// Prints those of one run's lines that the query asks for.
class RowFilter {
public:
    explicit RowFilter(const Query& query)
        : query_(query), sink_(as_field(query.sink)), reason_(as_field(query.reason)) {
        for (const std::string& tag : query.tags)
            unseen_tags_.push_back(std::string(tag_mark) + as_field(tag));
    }

    void take(std::string_view piece) {
        for (std::size_t end = 0; (end = piece.find('\n')) != piece.npos; piece.remove_prefix(end + 1)) {
            take_line(begun_.empty() ? piece.substr(0, end) : begun_.append(piece.substr(0, end)));
            begun_.clear();
        }
        begun_ += piece;
    }

private:
    void take_line(std::string_view line) {
        if (line.starts_with(tag_mark)) std::erase(unseen_tags_, line);
        if (line.starts_with(tag_mark) || !unseen_tags_.empty()) return;
        const std::string_view time = http::take_until(line, '\t');
        const std::string_view sink = http::take_until(line, '\t');
        const std::string_view reason = http::take_until(line, '\t');
        if ((!query_.sink.empty() && sink != sink_) || (!query_.reason.empty() && reason != reason_)) return;
        std::int64_t time_us = 0;
        std::from_chars(time.begin(), time.end(), time_us);
        if (query_.since_us && time_us < *query_.since_us) return;
        const std::string_view as_json = http::take_until(line, '\t');
        put_line(query_.json ? as_json : line);
    }

    const Query& query_;
    const std::string sink_, reason_;
    std::vector<std::string> unseen_tags_;
    std::string begun_;
};

int search_run(const Stored& run, bool live) {
    const bool whole =
        obstacle(run).empty() && each_row(run, [&run](const StoredRow& row) { put_searchable(run, row); });
    // Judged as a finished run, since the index may keep the result after the run has ended.
    const std::string trouble =
        whole || may_have_no_row(run, live) ? warning_about(run, false) : explain_unread(run);
    if (trouble.empty()) return 0;
    complain(fmt::format("run {}: {}", run.name, trouble));
    return 1;
}

// One run's reader, and the pipe that it prints to.
class Searcher {
public:
    Searcher(std::string path, const Confinement& confinement) : folder_(std::move(path)) {
        std::array<int, 2> ends{};
        must(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
        output_.reset(ends[0]);
        const Fd its_end(ends[1]);
        pid_ = must(::fork(), "start a process");
        if (pid_ != 0) return;
        ::_exit(report_failures([&] {
            must(::dup2(its_end.get(), STDOUT_FILENO), "place a descriptor");
            must(::close_range(3, ~0U, 0), "close descriptors");
            const bool live = is_locked(folder_);
            const Stored run = open_stored(folder_, Access::read);
            confinement.enter();
            return search_run(run, live);
        }));
    }

    // Passes on what it prints. True if it read the whole run.
    bool finish(const Index::Take& take) {
        std::array<char, 16 << 10> block{};
        ssize_t got = 0;
        while ((got = ::read(output_.get(), block.data(), block.size())) > 0)
            take({block.data(), static_cast<std::size_t>(got)});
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

// One run's part in a search: from the index if that is current, and otherwise from a reader.
class Turn {
public:
    Turn(const std::string& folder, const Query& query, const Confinement& confinement, Index& index)
        : name_(folder.substr(folder.rfind('/') + 1)),
          stamp_(stamp_of(folder)),
          filter_(query),
          index_(index) {
        if (!stamp_ || !index_.is_current(name_, *stamp_)) searcher_.emplace(folder, confinement);
    }

    // True if the run verified, and was read to its end.
    bool finish() {
        if (!searcher_) {
            if (index_.replay(name_, [this](std::string_view piece) { filter_.take(piece); })) return true;
            reject("cannot read the index: {}; pass --no-index", last_error());
        }
        if (stamp_) index_.begin(*stamp_);
        const bool whole = searcher_->finish([this](std::string_view piece) {
            if (stamp_) index_.append(piece);
            filter_.take(piece);
        });
        if (whole && stamp_) index_.commit(name_);
        return whole;
    }

private:
    const std::string name_;
    // From before the run is read, so that a change in between voids the entry.
    const std::optional<std::string> stamp_;
    RowFilter filter_;
    Index& index_;
    std::optional<Searcher> searcher_;
};

}  // namespace

int search_each(const Query& query, const std::string& state) {
    if (!query.reason.empty()) check_reason(query.reason);
    const std::string folders = read_all(STDIN_FILENO, max_folder_list).value_or("");
    const Confinement confinement(Access::read);
    sqlite3_initialize();  // Once, for every reader.
    const std::size_t at_once = std::clamp(2 * std::thread::hardware_concurrency(), 2U, 32U);
    if (!query.json) put_line(fmt::format("{:<12}  {}", "RUN", table_heading()));
    Index index(state);
    std::deque<Turn> working;
    bool whole = true;
    const auto finish_oldest = [&] {
        whole = working.front().finish() && whole;
        working.pop_front();
    };
    for (const auto folder : std::views::split(folders, '\0')) {
        if (folder.empty()) continue;
        if (working.size() == at_once) finish_oldest();
        working.emplace_back(std::string(folder.begin(), folder.end()), query, confinement, index);
    }
    while (!working.empty()) finish_oldest();
    index.compact();
    return whole ? 0 : 1;
}

}  // namespace cordon::reader
