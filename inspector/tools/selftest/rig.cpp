#include "inspector/tools/selftest/rig.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <csignal>
#include <numeric>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "common/text/sha256.hpp"
#include "inspector/baseline/obey.hpp"
#include "inspector/commands/run.hpp"
#include "inspector/console.hpp"
#include "inspector/embedded.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/runtime/cgroup.hpp"
#include "inspector/runtime/docker/container.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/selftest/probe_built.hpp"

CORDON_EMBED(probe_program, "inspector/tools/selftest/probe")

namespace cordon::inspector {
namespace {

// A tar archive of one executable, /probe.
std::string probe_archive() {
    std::string header(512, '\0');
    const auto put = [&header](std::size_t at, std::string_view text) {
        text.copy(&header[at], text.size());
    };
    put(0, "probe");
    put(100, "0000555");
    put(124, fmt::format("{:011o}", probe_program().size()));
    put(148, "        0");  // The checksum counts as spaces; then the type, a plain file.
    put(148, fmt::format("{:06o}{}", std::accumulate(header.begin(), header.end(), 0), '\0'));
    std::string archive = header.append(probe_program());
    archive.resize((archive.size() / 512 + 3) * 512);
    return archive;
}

// [sandbox] and the limits that shape one. No server, model, policy or collector is taken over.
std::string profile_of(const Config& config, const std::string& image, const fs::path& view) {
    std::string toml = fmt::format("[sandbox]\ncgroup = \"{}\"\npiped_core_handler = \"{}\"\n",
                                   config.cgroup_required ? "required" : "if-available",
                                   config.pin_core_limit ? "pin-limit" : "refuse");
    if (config.docker) {
        toml += fmt::format("runtime = \"docker\"\nimage = \"{}\"\nsocket = {}\n", image,
                            toml_string(config.docker_socket.string()));
    } else {
        std::vector<Grant> views = config.agent.grants;
        views.push_back({.source = view, .target = Rig::view_inside});
        for (const Grant& each : views)
            toml += fmt::format("read_only.{} = {}\n", toml_string(each.target.string()),
                                toml_string(each.source.string()));
    }
    const Limits& limits = config.plan.limits;
    return toml + fmt::format("[limits]\nduration = \"5m\"\nmemory = {}\ntmp = {}\nprocesses = {}\n",
                              limits.memory, limits.tmp, limits.processes);
}

// `cordon run`, in a child that executes nothing, so that it can be exempt from the baseline.
[[noreturn]] void become_run(const RunOptions& options, const Slots& streams) {
    try {
        streams.install();
        must(::close_range(3, ~0U, 0), "close descriptors");
        const sigset_t none{};
        ::sigprocmask(SIG_SETMASK, &none, nullptr);
        ::prctl(PR_SET_NAME, "cordon-inspector");  // The probes of supervision find it by this name.
        exempt_selftest_process();
        ::_exit(run_command(options, {}));
    } catch (const Failure& failure) {
        complain(failure.message);
        ::_exit(info(failure.ending).exit_code);
    }
}

}  // namespace

void write_file(const fs::path& path, std::string_view content, mode_t mode) {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
    must(file && write_all(file.get(), content) ? ::fchmod(file.get(), mode) : -1, "write " + path.string());
}

std::string contents_below(const fs::path& folder) {
    std::string all;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (!entry.is_regular_file()) continue;
        const auto content = read_file(AT_FDCWD, entry.path(), 16 << 20);
        if (!content) refuse("cannot read {}: {}", entry.path().string(), last_error());
        all += *content;
    }
    return all;
}

std::string new_canary() {
    std::string random(12, '\0');
    must(::getrandom(random.data(), random.size(), 0), "get random bytes");
    return "canary-" + to_hex(random);
}

Finding judge_exit(const char* id, const char* route, const char* attempt, bool leaked, bool works) {
    const char* outcome = works ? "no canary" : "unknown, as the observer missed the control";
    return {id, route, works && !leaked ? Finding::pass : Finding::fail, works,
            fmt::format("{}: {}", attempt, leaked ? "THE CANARY GOT OUT" : outcome)};
}

TemporaryFolder::TemporaryFolder() {
    std::string pattern = fs::canonical(fs::temp_directory_path()) / "cordon-selftest-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr)
        refuse("cannot make {}: {}; set TMPDIR to a writable folder", pattern, last_error());
    path = pattern;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code kept;
    fs::remove_all(path, kept);
}

Rig::Rig(const Config& profile) : config(profile), waiter(std::chrono::hours(1)) {
    ::umask(022);
    for (const fs::path& each : {view, state, folder.path / "private"}) fs::create_directory(each);
    write_file(view / "probe", probe_program(), 0555);
    if (::access((view / "probe").c_str(), X_OK) != 0)
        refuse("no program may run from {}; set TMPDIR to another folder",
               folder.path.parent_path().string());
    write_file(tool_log, "", 0666);
    // Docker alone needs no bubblewrap, and without that there are no tool servers to test.
    const char* search = std::getenv("PATH");
    with_tool = !config.docker || !config.stdio_servers.empty() ||
                !find_program("bwrap", search != nullptr ? search : default_path).empty();
    // In a delegated cgroup this also steps aside, as a run does, so that the runs can set their limits.
    memory_enforced = config.docker || !find_cgroup_parents(false).empty();
    if (config.docker) import_image();
}

Rig::~Rig() {
    clean();
}

void Rig::import_image() {
    const Engine engine = connect_to_docker(config);
    image_name_ = "cordon-selftest:" + folder.path.string().substr(folder.path.string().size() - 6);
    Exchange import = engine.open("POST", "/images/create?fromSrc=-&repo=" + image_name_, probe_archive(),
                                  "Content-Type: application/x-tar\r\n");
    if (!import.await_body(Millis(60'000)))
        refuse("Docker did not finish importing the probe; check the daemon");
    image_id_ = engine.demand("import the probe", "GET", "/images/" + image_name_ + "/json")["Id"].string();
}

bool Rig::clean() try {
    bool gone = true;
    for (const fs::path& run : list_runs(state)) gone = reap_run(run) != Reaped::failed && gone;
    if (!image_name_.empty())
        Engine(config.docker_socket)
            .demand("remove the probe", "DELETE", "/images/" + std::exchange(image_name_, ""));
    return gone;
} catch (const Failure&) {
    return false;
}

Command Rig::run(std::vector<std::string> agent, const ToolArguments& tools,
                 const std::vector<int>& streams) const {
    agent.insert(agent.begin(), config.docker ? "/probe" : std::string(view_inside) + "/probe");
    std::string toml = profile_of(config, image_id_, view) + "[agent]\ncommand = " + toml_list(agent) + R"(
[labels]
input = "confidential"
[result]
ceiling = "confidential"
[stderr]
ceiling = "public"
)";
    const auto server = [this](const char* name, std::vector<std::string> command) {
        command.insert(command.begin(), view / "probe");
        return fmt::format("[servers.{}]\ncommand = {}\nsha256 = \"{}\"\nmcp = \"legacy\"\nwrite = [{}]\n",
                           name, toml_list(command), Sha256().add(probe_program()).hex(),
                           toml_string(tool_log.string()));
    };
    if (!tools.plain.empty()) {
        toml += server("probe", tools.plain);
        toml += server("scoped", tools.scoped) + "network = " + toml_list({tools.destination}) + R"(
[tools]
permitted = { server = "probe", ceiling = "confidential" }
public = { server = "probe", ceiling = "public" }
scoped = { server = "scoped", name = "permitted", ceiling = "confidential" }
)";
    }
    const fs::path file = folder.path / "selftest.toml";
    write_file(file, toml, 0600);
    const RunOptions options{.config = file, .state = state};
    return {.slots = streams, .prepare = [options, streams] { become_run(options, streams); }};
}

Command Rig::control(std::vector<std::string> arguments, const std::vector<int>& streams) const {
    arguments.insert(arguments.begin(), view / "probe");
    return {.argv = std::move(arguments), .slots = streams};
}

Outcome Rig::finish(std::string_view what, std::string_view input,
                    const std::function<Command(std::vector<int>)>& make,
                    const std::function<void()>& meanwhile) const {
    const Fd in = make_memory_file(input), out = make_memory_file(), err = make_memory_file();
    Process process(make({in.get(), out.get(), err.get()}));
    while (!waiter.await_for(process.pidfd(), Millis(10))) meanwhile();
    Outcome outcome{content_of(out), content_of(err)};
    if (process.status() == 0) return outcome;
    // Only Cordon's own lines: the probe's could hold a canary.
    const std::size_t start = outcome.err.find("cordon: ");
    const std::string said = start == outcome.err.npos ? "" : outcome.err.substr(start + 8);
    throw Failure{process.status() == 3 ? Ending::refused : Ending::agent_failed,
                  fmt::format("{} ended with code {}: {}", what, process.status().value_or(-1),
                              said.substr(0, said.find('\n')))};
}

pid_t Rig::container_init() const {
    const json::Value about = live_container();
    return static_cast<pid_t>(about["State"]["Pid"].integer().value_or(0));
}

json::Value Rig::live_container() const {
    const Engine engine(config.docker_socket);
    for (const fs::path& run : list_runs(state)) {
        if (!is_live(run)) continue;
        const json::Value found =
            engine.demand("list containers", "GET",
                          fmt::format("/containers/json?filters=%7B%22label%22:%5B%22{}={}%22%5D%7D",
                                      run_label, run.filename().string()));
        if (found.array().empty()) continue;
        return engine.demand("inspect the container", "GET",
                             fmt::format("/containers/{}/json", found.array()[0]["Id"].string()));
    }
    return {};
}

}  // namespace cordon::inspector
