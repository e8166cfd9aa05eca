#include "inspector/runtime/docker/container.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "common/sys/kill.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis removal_patience{5000};

void weaken(json::Value& request, const Config& config) {
    json::Value& host = *request.find("HostConfig");
    if (MUTATED(network)) host.set("NetworkMode", "host");
    if (MUTATED(logs)) host.set("LogConfig", json::Object{{"Type", "json-file"}});
    if (MUTATED(read_only_root)) host.set("ReadonlyRootfs", false);
    // A container has no views, so its mutant is given one: the configuration's folder.
    if (MUTATED(view_sockets))
        host.set("Binds", json::Array{config.file.parent_path().string() + ":/view:ro"});
}

bool has_security_option(const json::Value& about, std::string_view option) {
    return std::ranges::any_of(about["SecurityOptions"].array(),
                               [option](const json::Value& each) { return each.string() == option; });
}

// The operator names a runtime freely, so its program counts too.
bool runs_gvisor(const json::Value& about) {
    const std::string_view name = about["DefaultRuntime"].string();
    const json::Value& runtime = about["Runtimes"][name];
    return name.contains("runsc") || runtime["path"].string().contains("runsc") ||
           runtime["runtimeType"].string().contains("runsc");
}

void check_kind_of_engine(const json::Value& about) {
    if (about["OperatingSystem"].string().contains("Docker Desktop")) {
        refuse(
            "Docker Desktop runs containers in another kernel, where they cannot be inspected; use Docker "
            "Engine");
    }
    if (has_security_option(about, "name=rootless")) {
        refuse(
            "this is rootless Docker, whose containers do not get Cordon's uids; use a daemon that root "
            "runs, "
            "or bubblewrap, which needs no root");
    }
    if (has_security_option(about, "name=userns")) {
        refuse(
            "this daemon has userns-remap, so its containers do not get Cordon's uids; use a daemon without "
            "it, or bubblewrap");
    }
    if (runs_gvisor(about)) {
        refuse(
            "this daemon's default runtime is gVisor, whose processes this kernel cannot inspect; make runc "
            "the default, or use bubblewrap");
    }
}

}  // namespace

Engine connect_to_docker(const Config& config) {
    const auto check_root = [] {
        if (::geteuid() != 0)
            refuse(
                "the Docker runtime needs root, to inspect and end the container; use sudo, or bubblewrap");
    };
    // An engine that would be refused anyway is named first, if this user can ask it.
    if (::access(config.docker_socket.c_str(), W_OK) != 0) check_root();
    Engine engine(config.docker_socket);
    check_kind_of_engine(engine.demand("describe itself", "GET", "/info"));
    check_root();
    return engine;
}

Container::Container(const Config& config) : config_(config), engine_(connect_to_docker(config)) {
    const Exchange image = engine_->ask("GET", "/images/" + config.image + "/json");
    const json::Value described = image.json();
    if (image.status() != 200 || described["Id"].string() != config.image) {
        refuse("Docker has no image {}; load or pull it first, as Cordon never does", config.image);
    }
    if (!described["Config"]["Volumes"].object().empty()) {
        refuse("the image declares volumes, which Docker would keep on the host; rebuild it without VOLUME");
    }
    request_ = container_request(config, described);
}

Fd Container::create() {
    json::Value sent = request_;
    weaken(sent, config_);
    to_remove_ = true;  // A request that gets no answer may still have made one.
    const json::Value created =
        engine_->demand("create the container", "POST", "/containers/create", json::dump(sent));
    id_ = created["Id"].string();
    if (!is_container_id(id_))
        refuse("Docker gave the container no valid ID; check that sandbox.socket is a Docker Engine's");
    path_ = "/containers/" + id_;
    if (!created["Warnings"].array().empty()) {
        refuse("Docker would drop a limit: {}", created["Warnings"].array().front().string().substr(0, 500));
    }
    check_settings();

    Exchange attached = engine_->open("POST", path_ + "/attach?stream=1&stdin=1&stdout=1&stderr=1", {},
                                      "Connection: Upgrade\r\nUpgrade: tcp\r\n");
    // This connection outlives admission, so the daemon must take no second request on it.
    removal_ = engine_->open("POST", path_ + "/wait?condition=removed", {}, "Connection: close\r\n");
    // Only an upgraded connection is sure to carry no further requests.
    if (attached.status() != 101 || removal_->status() != 200)
        refuse("Docker would not attach to the container");
    return std::move(attached.connection);
}

Container::~Container() {
    if (pidfd_) send_signal(pidfd_.get(), SIGKILL);
    if (engine_ && to_remove_) std::ignore = remove_containers(config_.docker_socket, config_.plan.run);
}

json::Value Container::check_settings() const {
    json::Value made = engine_->demand("inspect the container", "GET", path_ + "/json");
    const std::string difference = first_difference(request_, made);
    if (!difference.empty() && !MUTATED(admission)) {
        refuse(
            "the container failed inspection: {} is not as requested; check the daemon's defaults and "
            "plugins",
            difference);
    }
    return made;
}

// When the init cannot run the agent it exits as a shell would, and so does a loader that misses a library.
void Container::ended_early() {
    constexpr int not_executable = 126, not_found = 127;
    const int status = exit_status(removal_patience).value_or(-1);
    if (status == not_executable || status == not_found) {
        refuse(
            "{} could not start in the container (status {}); the image must have agent.command as an "
            "executable, with its interpreter and libraries, and outside /tmp and {}, which start empty",
            config_.agent.command[0], status, sandbox_home);
    }
    refuse(
        "the agent ended{} before it was admitted; the image must have agent.command, and that must wait for "
        "its input",
        status < 0 ? "" : fmt::format(" with status {}", status));
}

void Container::inspect(const Waiter& waiter) {
    if (init_ == 0) return start(waiter);
    const Expected expected = container_expectation(config_);
    for (const pid_t process : {init_, agent_}) {
        const std::string fault = verify(observe(process), expected);
        // The pids meant the container only for as long as it has lived.
        if (!fault.empty() && wait_readable(pidfd_.get(), Millis(100))) ended_early();
        if (!fault.empty() && !MUTATED(admission))
            refuse("the sandbox of the agent failed inspection: {}", fault);
    }
    if (wait_readable(pidfd_.get(), Millis(0))) ended_early();
    check_settings();
}

void Container::start(const Waiter& waiter) {
    engine_->demand("start the container", "POST", path_ + "/start");
    const json::Value running = engine_->ask("GET", path_ + "/json").json();
    init_ = static_cast<pid_t>(running["State"]["Pid"].integer().value_or(0));
    if (init_ <= 0) ended_early();
    // Opened before the check, so that what was checked is what will be killed.
    Fd handle = open_pidfd(init_);
    const std::string groups = kernel_text(fmt::format("/proc/{}/cgroup", init_));
    if (!handle || !groups.contains(id_)) {
        if (exit_status(removal_patience)) ended_early();
        refuse(
            "the container is not in this kernel's /proc, so it cannot be inspected or ended; run Cordon on "
            "the daemon's host");
    }
    pidfd_ = std::move(handle);
    find_agent(waiter);
    if (MUTATED(kernel_tie)) return;
    tie_ = make_tie(agent_, SIGKILL);
    if (!tie_.read) ended_early();
}

// The init's oldest child, once it has become another program.
void Container::find_agent(const Waiter& waiter) {
    const auto program = [](pid_t process) {
        std::error_code gone;
        return fs::read_symlink(fmt::format("/proc/{}/exe", process), gone);
    };
    do {
        const std::string children = kernel_text(fmt::format("/proc/{0}/task/{0}/children", init_));
        agent_ = static_cast<pid_t>(proc::number(children.substr(0, children.find(' '))).value_or(0));
        if (const fs::path own = program(agent_); !own.empty() && own != program(init_)) return;
    } while (!waiter.await_for(pidfd_.get(), Millis(1)));
    ended_early();
}

std::optional<int> Container::exit_status(Millis patience) {
    if (!removal_) return std::nullopt;
    if (!removal_->await_body(waited_ ? Millis(0) : patience)) {
        waited_ = waited_ || patience >= removal_patience;
        return std::nullopt;
    }
    const json::Value outcome = removal_->json();
    return outcome["StatusCode"].integer();
}

bool Container::remove() {
    if (engine_)
        return !std::exchange(to_remove_, false) ||
               remove_containers(config_.docker_socket, config_.plan.run);
    if (!exit_status(removal_patience)) return false;
    const json::Value outcome = removal_->json();
    return outcome["Error"]["Message"].string().empty();
}

}  // namespace cordon::inspector
