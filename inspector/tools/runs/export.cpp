// cordon audit export
#include "inspector/tools/runs/export.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <map>

#include "common/protocol/exported.hpp"
#include "inspector/baseline/baseline.hpp"
#include "inspector/config/sections.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/runs/collector_link.hpp"
#include "inspector/tools/runs/times.hpp"
#include "inspector/tools/stored_audit.hpp"

namespace cordon::inspector {
namespace {

// The run's `exported`, locked, so that two exports do not both send a row. Empty if it had no collector.
Fd open_record(const fs::path& run) {
    Fd file(
        ::open((run / exported::file_name).c_str(), O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno == ENOENT) return {};
    struct stat about{};
    if (!file || ::fstat(file.get(), &about) != 0)
        reject("cannot open its file `exported`: {}", last_error());
    if (!S_ISREG(about.st_mode) || about.st_nlink != 1)
        reject("its file `exported` is not one that Cordon made");
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) reject("another export is at work on it");
    return file;
}

bool has_every_row(const std::vector<exported::Rows>& accepted, const json::Value& report) {
    return report["audit_closed"].is_true() && accepted.size() == 1 && accepted.front().first == 0 &&
           accepted.front().last == report["audit_rows"].integer().value_or(0) - 1;
}

class Export {
public:
    Export(const Options& options, fs::path state) : options_(options), state_(std::move(state)) {
        if (const auto baseline = load_baseline()) baselines_ = baseline->telemetry;
    }

    void catch_up(const fs::path& run) {
        const Fd record = open_record(run);
        if (!record) return;
        const std::string text = read_all(record.get(), exported::max_file).value_or("");
        if (!text.starts_with(exported::heading))
            reject("its file `exported` is damaged, or from a newer Cordon");
        const json::Value report = read_report(run);
        if (has_every_row(exported::read_lines(text), report)) return;

        const std::string missed = read_missed_spans(run);
        // A line that a full disk cut short must not run into the next, nor be completed as it stands.
        std::string_view mend = text.ends_with('\n') ? "" : "?\n";
        std::string_view rest = missed;
        while (const auto batch = exported::take_batch(rest)) {
            if (const auto trouble = link_for(report).send(*batch))
                reject("the collector did not accept its rows: {}", *trouble);
            rows += batch->head.count;
            if (!write_all(record.get(), std::string(std::exchange(mend, "")) + batch->head.rows.line()))
                reject("cannot note what was sent: {}", last_error());
        }
        if (!missed.empty()) sent.emplace_back(run.filename().string());
    }

    json::Array sent;
    std::uint64_t rows = 0;

private:
    // A configuration can name secrets, so one that another account's report points to is never opened.
    [[nodiscard]] std::string configuration_for(const json::Value& report) const {
        if (!options_.config.empty()) return options_.config;
        struct stat about{};
        if (::stat(state_.c_str(), &about) != 0 || about.st_uid != ::geteuid() ||
            (about.st_mode & S_IWOTH) != 0)
            reject("the state folder is not this account's alone; name the collector's file with --config");
        return std::string(report["config"].string());
    }

    CollectorLink& link_for(const json::Value& report) {
        const std::string file = baselines_ ? baseline_path : configuration_for(report);
        if (const auto open = links_.find(file); open != links_.end()) return open->second;
        if (!baselines_ && !fs::exists(file))
            reject("{} is gone; name the collector's file with --config", file);
        const std::optional<Endpoint> collector = baselines_ ? baselines_ : read_telemetry(Table::load(file));
        if (!collector) reject("{} has no [telemetry]; name the collector's file with --config", file);
        constexpr std::size_t max_links = 8;  // Each has processes of its own.
        if (links_.size() == max_links) links_.clear();
        return links_.try_emplace(file, *collector, waiter_).first->second;
    }

    const Options& options_;
    const fs::path state_;
    std::optional<Endpoint> baselines_;
    const Waiter waiter_{std::chrono::days(30)};
    std::map<std::string, CollectorLink> links_;  // By the file that names the collector.
};

}  // namespace

bool has_unsent_rows(const fs::path& run) {
    try {
        const Fd record = open_record(run);
        if (!record) return false;
        const std::string text = read_all(record.get(), exported::max_file).value_or("");
        return !has_every_row(exported::read_lines(text), read_report(run)) &&
               !read_missed_spans(run).empty();
    } catch (const Failure& failure) {
        if (failure.ending == Ending::stopped) throw;
        return true;
    }
}

int export_command(const Options& options) {
    const fs::path state = state_folder(options.state);
    const Moment since = options.since.empty() ? Moment::min() : read_moment("--since", options.since);
    Export job(options, state);
    json::Array failed;
    for (const StoredRun& run : list_runs_by_start(state)) {
        // A live run's guard is still sending.
        if (has_no_row_since(run, since) || is_live(run.folder)) continue;
        try {
            job.catch_up(run.folder);
        } catch (const Failure& failure) {
            if (failure.ending == Ending::stopped) throw;
            failed.emplace_back(run.folder.filename().string());
            complain(fmt::format("run {}: {}", run.folder.filename().string(), failure.message));
        }
    }
    if (options.json) {
        say("{}", json::dump(json::Object{{"rows", job.rows}, {"runs", job.sent}, {"failed", failed}}));
    } else {
        say("rows sent: {}; runs caught up: {}; runs still behind: {}", job.rows, job.sent.size(),
            failed.size());
    }
    return failed.empty() ? 0 : 1;
}

}  // namespace cordon::inspector
