#include "inspector/state/reader.hpp"

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis reader_patience{600'000};
constexpr std::array<const char*, 2> wal_files{"audit.db-wal", "audit.db-shm"};

}  // namespace

std::vector<std::string> reader_arguments(const ReaderTask& task) {
    return {sibling("cordon-gatewayd"), "reader", task.verb, task.folder, task.key, json::dump(task.options)};
}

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
