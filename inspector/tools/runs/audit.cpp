// cordon audit
#include "common/text/failure.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/state/reader.hpp"

namespace cordon::inspector {
namespace {

// Whether it can have no row from `moment` on. The report's duration alone could leave out a suspend.
bool is_before(const StoredRun& run, Moment moment) {
    return run.ended < moment && changed_at(run.folder / "audit.db") < moment &&
           !has_unfolded_audit(run.folder);
}

}  // namespace

int audit_command(const Options& options, const char* verb) {
    const fs::path run = find_run(state_folder(options.state), options.run);
    const std::string head = json::fold_case(options.head);
    if (!head.empty() && (head.size() != 64 || head.find_first_not_of("0123456789abcdef") != head.npos)) {
        reject("--head takes the 64 hex digits of a report's audit_head");
    }
    become_reader(
        {verb,
         run,
         options.key,
         {{"json", options.json}, {"live", is_live(run)}, {"strict", options.strict}, {"head", head}}});
}

int search_command(const Options& options) {
    json::Object query{{"json", options.json}, {"sink", options.sink}, {"reason", options.reason}};
    const Moment since = options.since.empty() ? Moment::min() : read_moment("--since", options.since);
    if (!options.since.empty())
        query.push_back({"since_us", std::chrono::microseconds(since.time_since_epoch()).count()});
    std::string folders;
    for (const StoredRun& run : list_runs_by_start(state_folder(options.state))) {
        if (!is_before(run, since)) folders.append(run.folder).push_back('\0');
    }
    const Fd list = make_memory_file(folders);
    must(::dup2(list.get(), STDIN_FILENO), "place a descriptor");
    become_reader({.verb = "search", .options = query});
}

}  // namespace cordon::inspector
