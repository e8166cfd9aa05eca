#include "inspector/state/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include "common/protocol/receipt.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/runtime/cgroup.hpp"
#include "inspector/runtime/docker/engine.hpp"
#include "inspector/state/reader.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t id_length = 12;
constexpr std::size_t report_block = 4096;
constexpr Millis longest_run = std::chrono::days(365);

bool is_run_id(const std::string& name) {
    return name.size() == id_length && name.find_first_not_of("0123456789abcdef") == name.npos;
}

bool is_run_name(const std::string& name) {
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::strchr("-_.", letter) != nullptr;
    };
    return name != "last" && name.size() <= 64 && name.find_first_not_of("0123456789abcdef") != name.npos &&
           std::isalnum(static_cast<unsigned char>(name[0])) != 0 && std::ranges::all_of(name, is_plain);
}

Fd open_folder(const fs::path& path) {
    return Fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool remove_cgroups(const fs::path& parent, const std::string& run) {
    const Fd handle = open_folder(parent);
    std::error_code absent;  // After a reboot.
    bool gone = true;
    for (const auto& entry : fs::directory_iterator(parent, absent)) {
        const std::string name = entry.path().filename();
        if (name.starts_with(cgroup_prefix(run))) gone = remove_cgroup(handle.get(), name) && gone;
    }
    return gone;
}

// A copy of a live run's folder has its id and no lock. The original is open in the process that it names.
bool is_live_elsewhere(const fs::path& run, const json::Value& report) {
    std::error_code unreadable;
    const std::string descriptors = fmt::format("/proc/{}/fd", report["pid"].integer().value_or(0));
    for (fs::directory_iterator next(descriptors, unreadable), end; next != end; next.increment(unreadable)) {
        const fs::path open = fs::read_symlink(next->path(), unreadable);
        if (open.filename() == run.filename() && is_live(open)) return true;
    }
    return false;
}

[[noreturn]] void reject_state(std::string_view problem, const fs::path& state, int error) {
    std::string_view advice = "choose another with --state-dir";
    if (error == EMFILE) advice = "raise `ulimit -n`, or LimitNOFILE=";
    if (error == EACCES && ::geteuid() != 0) advice = "use sudo, or choose another with --state-dir";
    reject("{} {}: {}; {}", problem, state.string(), std::generic_category().message(error), advice);
}

}  // namespace

fs::path state_folder(const std::string& given) {
    const auto variable = [](const char* name) { return fs::path(environment_value(name)); };
    if (!given.empty()) return fs::absolute(given);
    if (!variable("CORDON_STATE_DIR").empty()) return fs::absolute(variable("CORDON_STATE_DIR"));
    if (::geteuid() == 0) return "/var/lib/cordon";
    if (variable("XDG_STATE_HOME").is_absolute()) return variable("XDG_STATE_HOME") / "cordon";
    if (!variable("HOME").is_absolute()) reject("HOME is not set; name a state folder with --state-dir");
    return variable("HOME") / ".local/state/cordon";
}

RunFolder::RunFolder(const fs::path& state) {
    std::string random(id_length / 2, '\0');
    must(::getrandom(random.data(), random.size(), 0), "get random bytes");
    id = to_hex(random);
    path = state / id;
    std::error_code error;
    if (fs::create_directories(state, error)) fs::permissions(state, fs::perms::owner_all, error);
    if (error) errno = error.value();
    // It gets its name last. Seen without its lock it would pass for a dead run, and without its report for a
    // damaged one.
    const fs::path unnamed = state / ("." + id);
    if (!error && ::mkdir(unnamed.c_str(), 0700) == 0) handle = open_folder(unnamed);
    if (handle && ::flock(handle.get(), LOCK_EX) == 0) {
        report.reset(::openat(handle.get(), "report.json", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    }
    if (!handle || !report || ::rename(unnamed.c_str(), path.c_str()) != 0) {
        const int cause = errno;
        // By name, since the cause may be that no descriptor is left.
        ::unlink((unnamed / "report.json").c_str());
        ::rmdir(unnamed.c_str());
        reject_state("cannot make a run folder in", state, cause);
    }
    // The inspector and the guard both give up root, and still write here. The sticky bit keeps the guard
    // from replacing the inspector's files.
    if (::geteuid() == 0 && ::fchown(handle.get(), uids::inspector, uids::gatewayd) == 0)
        ::fchmod(handle.get(), 01770);
}

Fd RunFolder::make_control_socket() const {
    Fd socket(must(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    const sockaddr_un address = control_address(handle.get());
    must(::fchmod(socket.get(), 0600), "restrict control.sock");
    must(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
         "make control.sock");
    must(::listen(socket.get(), 16), "listen on control.sock");
    return socket;
}

Fd RunFolder::create_released(const char* name) const {
    if (::mkdirat(handle.get(), released_name, 0700) != 0 && errno != EEXIST)
        refuse("cannot make {}: {}; choose another --state-dir", (path / released_name).string(),
               last_error());
    const fs::path inside = fs::path(released_name) / name;
    Fd file(::openat(handle.get(), inside.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file)
        refuse("cannot make {}: {}; choose another --state-dir", (path / inside).string(), last_error());
    return file;
}

sockaddr_un control_address(int folder) {
    sockaddr_un address{.sun_family = AF_UNIX};
    fmt::format("/proc/self/fd/{}/{}", folder, control_name)
        .copy(address.sun_path, sizeof address.sun_path - 1);
    return address;
}

std::string checked_run_name(const std::string& name) {
    if (!name.empty() && !is_run_name(name)) {
        reject(
            "--name {}: use up to 64 letters, digits, \"-\", \"_\" and \".\", and neither \"last\" nor only "
            "0-9 and a-f, "
            "which would read as a run's id",
            name);
    }
    return name;
}

fs::path find_run(const fs::path& state, const std::string& name) {
    if (name == "last") {
        const std::vector<StoredRun> runs = list_runs_by_start(state);
        if (runs.empty()) reject("there is no run in {}; start one, or pass --state-dir", state.string());
        // Among equals max_element takes the first, so the newest runs go first.
        const auto newest_first = std::views::reverse(runs);
        return std::ranges::max_element(
                   newest_first, {},
                   [](const StoredRun& run) { return run.live ? Moment::max() : run.ended; })
            ->folder;
    }
    if (is_run_name(name)) {
        const std::vector<StoredRun> runs = list_runs_by_start(state);
        for (const StoredRun& run : std::views::reverse(runs)) {
            if (read_report(run.folder)["name"].string() == name) return run.folder;
        }
    }
    std::error_code unreadable;
    const fs::path folder = name;
    const bool holds_run =
        fs::exists(folder / "report.json", unreadable) || fs::exists(folder / "audit.db", unreadable);
    // Whoever opens a folder that is closed to this account will say so.
    if (!name.empty() && (holds_run || (name.contains('/') && unreadable == std::errc::permission_denied)))
        return fs::absolute(folder);
    std::vector<fs::path> found = list_runs(state);
    std::erase_if(found, [&name](const fs::path& run) {
        return name.empty() || !run.filename().string().starts_with(name);
    });
    if (found.empty())
        reject("no run \"{}\" in {}; see `cordon ps`, or pass --state-dir", name, state.string());
    if (found.size() > 1) reject("{} runs start with \"{}\"; give more of the id", found.size(), name);
    return found.front();
}

std::vector<fs::path> list_runs(const fs::path& state, std::size_t at_most) {
    std::vector<fs::path> runs;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(state, error)) {
        if (runs.size() == at_most) break;
        if (is_run_id(entry.path().filename())) runs.push_back(entry.path());
    }
    if (error && error != std::errc::no_such_file_or_directory)
        reject_state("cannot read", state, error.value());
    return runs;
}

std::vector<StoredRun> list_runs_by_start(const fs::path& state) {
    std::vector<StoredRun> runs;
    for (const fs::path& folder : list_runs(state)) {
        const json::Value report = read_report(folder);
        // A run that has no report yet, or has lost it, is as old as its folder's last change.
        const Moment started = parse_utc(report["started"].string()).value_or(changed_at(folder));
        const Millis duration(
            std::clamp<std::int64_t>(report["duration_ms"].integer().value_or(0), 0, longest_run.count()));
        const bool finished = report["duration_ms"].is_number();
        const Moment ended = finished ? started + duration
                                      : std::max(started, changed_at(folder / released_name / progress_name));
        runs.push_back({folder, started, ended, !finished && is_live(folder)});
    }
    std::ranges::sort(runs, [](const StoredRun& a, const StoredRun& b) {
        return std::tie(a.started, a.folder) < std::tie(b.started, b.folder);
    });
    return runs;
}

Moment changed_at(const fs::path& path) {
    struct stat about{};
    if (::stat(path.c_str(), &about) != 0) return {};
    return Moment(Millis(about.st_mtim.tv_sec * 1000 + about.st_mtim.tv_nsec / 1'000'000));
}

bool is_live(const fs::path& run) {
    return is_locked(run);
}

json::Value read_report(const fs::path& run) {
    return json::parse(read_file(AT_FDCWD, run / "report.json", 1 << 20).value_or(""))
        .value_or(json::Value());
}

bool write_report(int file, const json::Value& report) {
    std::string text = json::dump(report) + '\n';
    const auto length = static_cast<off_t>(text.size());
    text.resize((text.size() / report_block + 1) * report_block, ' ');
    return ::pwrite(file, text.data(), text.size(), 0) >= length && ::ftruncate(file, length) == 0;
}

Reaped reap_run(const fs::path& run) {
    if (::access((run / control_name).c_str(), F_OK) != 0 || is_live(run)) return Reaped::nothing_to_do;
    json::Value report = read_report(run);
    const json::Value& recorded = report;
    if (is_live_elsewhere(run, recorded)) return Reaped::nothing_to_do;
    bool gone = true;
    for (const json::Value& parent : recorded["cgroup_parents"].array())
        gone = remove_cgroups(parent.string(), run.filename()) && gone;
    if (recorded["docker_socket"].is_string())
        gone = remove_containers(recorded["docker_socket"].string(), run.filename().string()) && gone;
    if (recorded["ending"].string() == info(Ending::running).word) {
        report.set("ending", info(Ending::inspector_lost).word);
        write_report(Fd(::open((run / "report.json").c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC)).get(),
                     report);
    }
    if (has_unfolded_audit(run)) std::ignore = fold_audit(run);  // `cordon reap` tries again, and says why.
    // A run makes receipt.json at its start, and this one died before it could sign.
    std::error_code absent;
    if (fs::is_empty(run / receipt::file_name, absent)) fs::remove(run / receipt::file_name, absent);
    // Last, so that whatever is left is tried again.
    return gone && (::unlink((run / control_name).c_str()) == 0 || errno == ENOENT) ? Reaped::cleaned
                                                                                    : Reaped::failed;
}

}  // namespace cordon::inspector
