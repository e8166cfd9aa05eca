#include "inspector/state/reader.hpp"

#include <csignal>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis reader_patience{600'000};
constexpr std::array<const char*, 2> wal_files{"audit.db-wal", "audit.db-shm"};

std::vector<std::string> reader_arguments(const ReaderTask& task) {
    return {sibling("cordon-gatewayd"), "reader", task.verb, task.folder, task.key, json::dump(task.options)};
}

struct Reading {
    std::optional<int> status;
    std::string complaint;
};

Reading run_reader(const ReaderTask& task, const Fd& output) {
    const Fd errors = make_memory_file();
    Command command{.argv = reader_arguments(task)};
    command.slots.lend(STDOUT_FILENO, output.get());
    command.slots.lend(STDERR_FILENO, errors.get());
    Process reader(command);
    std::ignore = wait_readable(reader.pidfd(), reader_patience);
    std::string complaint = content_of(errors);
    complaint = complaint.substr(0, complaint.find('\n'));
    constexpr std::string_view prefix = "cordon: ";
    complaint =
        complaint.starts_with(prefix) ? complaint.substr(prefix.size()) : "the audit's reader did not finish";
    return {reader.status(), complaint};
}

}  // namespace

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

std::optional<std::string> fold_audit(const fs::path& run) {
    const Reading reading = run_reader({"fold", run}, open_null());
    if (reading.status != 0) return reading.complaint;
    for (const char* name : wal_files) ::unlink((run / name).c_str());
    return std::nullopt;
}

bool has_unfolded_audit(const fs::path& run) {
    std::error_code absent;
    const bool has_rows = !fs::is_empty(run / wal_files[0], absent) && !absent;
    return has_rows && fs::exists(run / "audit.db", absent);
}

}  // namespace cordon::inspector
