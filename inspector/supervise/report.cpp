// What is said of a run that has ended: report.json, and one line.
#include "common/text/printable.hpp"
#include "inspector/console.hpp"
#include "inspector/runtime/bubblewrap/system_secrets.hpp"
#include "inspector/supervise/supervise.hpp"
#include "inspector/workspace/summary.hpp"

namespace cordon::inspector {
namespace {

json::Array label_names(const Plan& plan, LabelSet set) {
    json::Array names;
    for (std::size_t i = 0; i < plan.labels.size(); ++i) {
        if (((set >> i) & 1) != 0) names.emplace_back(plan.labels[i].name);
    }
    return names;
}

bool was_cut_off(const RunningServer& server) {
    return server.asked >= Asked::sigterm && server.status.value_or(0) > 128;
}

// A run can lose its files, or a server's work, after its result has left whole.
bool has_whole_result(const Run& run, Ending why) {
    const bool only_files_lost =
        why == Ending::changes_denied || why == Ending::changes_incomplete || why == Ending::changes_lost;
    return why == Ending::completed ||
           ((only_files_lost || why == Ending::server_killed) && run.report["agent_status"].integer() == 0);
}

void set_ending(json::Value& report, Ending why) {
    report.set("ending", info(why).word);
    report.set("exit_code", info(why).exit_code);
}

// Not strerror, which may open a message catalog.
std::string_view audit_trouble(std::uint64_t error) {
    if (error == ENOENT) return "the run's folder or its audit.db was deleted";
    if (error == ENOSPC || error == EDQUOT)
        return "the state folder's disk is full, so free some space or choose another --state-dir";
    return "check the state folder's disk, and `ulimit -f`";
}

std::vector<std::string> notes_on(const Run& run, Ending why) {
    const json::Value& report = run.report;
    const Tally tally = read_tally(run);
    std::vector<std::string> notes;
    if (why == Ending::agent_failed) {
        notes.push_back(fmt::format("exit status {}", report["agent_status"].digits()));
        if (run.config.plan.protocol != Protocol::terminal) {
            notes.emplace_back(run.config.plan.stderr_sink
                                   ? "its errors are above, if [stderr] admitted them"
                                   : "to read its errors, give it a [stderr] ceiling that fits the data");
        }
    }
    if ((why == Ending::completed && tally.denied != 0) || (why == Ending::agent_failed && tally.failed != 0))
        notes.emplace_back("`cordon audit show` says why");
    if (tally.removed != 0) {
        notes.push_back(fmt::format(
            "{} removed from model requests (`cordon audit show` names those that Cordon knows, and {})",
            tally.removed == 1 ? "1 member was" : fmt::format("{} members were", tally.removed),
            run.config.plan.stderr_sink ? "[stderr] showed the others if it admitted them"
                                        : "a [stderr] ceiling that fits the data would show the others"));
    }
    for (const RunningServer& server : run.running_servers) {
        const std::string& name = run.config.plan.servers[server.index].name;
        if (server.status && server.asked == Asked::nothing)
            notes.push_back(fmt::format("server {} exited in mid-run with status {}", name, *server.status));
        if (was_cut_off(server)) {
            notes.push_back(
                fmt::format("server {} was cut off by a signal, and may not have saved its work", name));
        } else if (server.asked == Asked::sigterm) {
            notes.push_back(fmt::format("server {} needed SIGTERM", name));
        }
    }
    if (report["memory_enforced"].is_bool() && !report["memory_enforced"].is_true())
        notes.emplace_back("memory unenforced (no cgroup)");
    if (report["container_memory_limit"].is_number()) notes.emplace_back("memory limited by the container");
    if (report["unsent_rows"].integer().value_or(0) > 0) {
        notes.push_back(fmt::format("the collector missed {} of {} rows, which `cordon audit export` sends",
                                    report["unsent_rows"].digits(), tally.rows));
    }
    if (run.admitted && (!run.config.docker || !run.config.stdio_servers.empty())) {
        if (std::string note = note_on_system_secrets(); !note.empty()) notes.push_back(std::move(note));
    }
    if (tally.closed == 0 && tally.rows != 0) notes.emplace_back("the ending has no audit row");

    if (why == Ending::deadline && tally.failed != 0) {
        // An agent that retries a provider which is down will meet any deadline.
        notes.emplace_back(
            "time ran out while calls were failing; `cordon audit show` says which sink, and how");
    } else if (!info(why).advice.empty()) {
        notes.emplace_back(info(why).advice);
    }
    if (run.output && run.output->finish(false) == OutputFile::Fate::drafted) {
        notes.push_back(fmt::format("--output was not replaced, and what was released is in {}",
                                    printable(run.output->draft().string())));
    }
    if (tally.audit_failed != 0) notes.emplace_back(audit_trouble(tally.audit_failed));
    return notes;
}

}  // namespace

Tally read_tally(const Run& run) {
    Tally tally{};
    if (run.tally && ::pread(run.tally.get(), &tally, sizeof tally, 0) != sizeof tally) tally = {};
    return tally;
}

Ending complete_report(Run& run, Ending why) {
    const Tally tally = read_tally(run);
    json::Value& report = run.report;
    if (run.output) {
        const bool placed = run.output->finish(has_whole_result(run, why)) == OutputFile::Fate::placed;
        if (!placed && why == Ending::completed)
            report.set("first_cause", info(std::exchange(why, Ending::output_failed)).word);
    }
    set_ending(report, why);
    report.set("duration_ms", (now() - run.started).count());
    report.set("allowed", tally.allowed);
    report.set("denied", tally.denied);
    report.set("failed", tally.failed);
    report.set("labels", label_names(run.config.plan, tally.labels));
    report.set("untrusted", tally.untrusted != 0);
    report_work(run, tally);
    report.set("audit_head", to_hex({reinterpret_cast<const char*>(tally.head.data()), tally.head.size()}));
    json::Array cut_off;
    for (const RunningServer& server : run.running_servers) {
        if (was_cut_off(server)) cut_off.emplace_back(run.config.plan.servers[server.index].name);
    }
    if (!cut_off.empty()) report.set("servers_cut_off", std::move(cut_off));
    report.set("audit_rows", tally.rows);
    if (run.config.plan.telemetry) report.set("unsent_rows", tally.rows - tally.exported);
    report.set("audit_closed", tally.closed == 1);

    const auto store = [&] {
        const bool written = write_report(run.folder.report.get(), report);
        return run.receipt.write(report) && written;
    };
    const auto mark_report_failed = [&] {
        if (why != Ending::completed) return;
        report.set("first_cause", info(std::exchange(why, Ending::report_failed)).word);
        set_ending(report, why);
        store();
    };
    if (!store()) mark_report_failed();
    if (OutputFile* copy = run.report_copy.get()) {
        const bool written = write_all(copy->file.get(), json::dump(report) + '\n');
        if (copy->finish(written) != OutputFile::Fate::placed || !written) mark_report_failed();
    }
    return why;
}

std::string summary(const Run& run, Ending why, bool colour) {
    const Tally tally = read_tally(run);
    std::string line =
        fmt::format("cordon: run {} {}: {} allowed, {} denied", run.folder.id,
                    paint(info(why).word, why == Ending::completed ? Colour::green : Colour::red, colour),
                    tally.allowed, tally.denied - tally.failed);
    if (tally.failed != 0) line += fmt::format(", {} failed", tally.failed);
    line += fmt::format(", {:.2f} s",
                        static_cast<double>(run.report["duration_ms"].integer().value_or(0)) / 1000);
    for (const std::string& note : notes_on(run, why)) line += "; " + note;
    return run.key_troubles.take_lines() + line + '\n' + summarize_work(run);
}

}  // namespace cordon::inspector
