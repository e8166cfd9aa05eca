#include "inspector/tools/stored_audit.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include "common/text/failure.hpp"

namespace cordon::inspector {

void become_reader(const ReaderTask& task) {
    std::vector<std::string> arguments = reader_arguments(task);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    std::array<char*, 1> no_environment{};  // It may hold keys.
    std::ignore = std::signal(SIGPIPE, SIG_DFL);
    ::execve(argv[0], argv.data(), no_environment.data());
    refuse("cannot run {}: {}", arguments[0], last_error());
}

json::Value verify_stored_run(const fs::path& run, const std::string& key) {
    const Fd output = make_memory_file();
    const Reading reading =
        run_reader({"verify", run, key, {{"json", true}, {"live", is_live(run)}}}, output);
    const auto verdict = json::parse(content_of(output));
    if (!verdict) reject("{}", reading.complaint);
    return *verdict;
}

std::string read_missed_spans(const fs::path& run) {
    const Fd output = make_memory_file();
    const Reading reading = run_reader({"missed", run}, output);
    if (reading.status != 0) reject("{}", reading.complaint);
    ::lseek(output.get(), 0, SEEK_SET);
    auto batches = read_all(output.get(), std::size_t{4} << 30);
    if (!batches) reject("its unsent rows take more than 4 GiB");
    return std::move(*batches);
}

std::optional<std::string> print_rows_to(const Fd& output, const fs::path& run, const std::string& key) {
    const Reading reading = run_reader({"show", run, key, {{"json", true}, {"live", is_live(run)}}}, output);
    if (reading.status != 0) return reading.complaint;
    return std::nullopt;
}

// The report's duration alone could leave out a suspend.
bool has_no_row_since(const StoredRun& run, Moment moment) {
    return run.ended < moment && changed_at(run.folder / "audit.db") < moment &&
           !has_unfolded_audit(run.folder);
}

}  // namespace cordon::inspector
