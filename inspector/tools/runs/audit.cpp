// cordon audit
#include "common/text/failure.hpp"
#include "inspector/config/tags.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/runs/times.hpp"
#include "inspector/tools/stored_audit.hpp"

namespace cordon::inspector {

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
    json::Array tags;
    for (const auto& [key, value] : read_tags(options.tags))
        tags.emplace_back(fmt::format("{}={}", key, value));
    json::Object query{
        {"json", options.json}, {"sink", options.sink}, {"reason", options.reason}, {"tags", tags}};
    const fs::path state = state_folder(options.state);
    const Moment since = options.since.empty() ? Moment::min() : read_moment("--since", options.since);
    if (!options.since.empty())
        query.push_back({"since_us", std::chrono::microseconds(since.time_since_epoch()).count()});
    std::string folders;
    for (const StoredRun& run : list_runs_by_start(state)) {
        if (!has_no_row_since(run, since)) folders.append(run.folder).push_back('\0');
    }
    const Fd list = make_memory_file(folders);
    must(::dup2(list.get(), STDIN_FILENO), "place a descriptor");
    become_reader({.verb = "search", .folder = options.no_index ? fs::path() : state, .options = query});
}

}  // namespace cordon::inspector
