// What the Docker Engine replies. A thread plays the daemon, on a socket in this process's own folder.
// No container is ever started: the inspector would kill the process that the input names.
#include <mutex>
#include <numeric>
#include <thread>

#include "common/text/failure.hpp"
#include "inspector/runtime/docker/container.hpp"
#include "tests/fuzz/peer.hpp"

namespace cordon::fuzz {
namespace {

enum DockerScene : std::uint8_t {
    engine_greeting,
    run_removal,
    description_alone,
    whole_container,
    scene_count
};

// Every request that the inspector may make here.
enum class Asking : std::uint8_t { ping, info, image, create, inspect, attach, wait, list, remove, unknown };

constexpr std::string_view engine_name = "engine.sock";

bool is_hex_id(std::string_view id) {
    return id.size() == 64 && id.find_first_not_of("0123456789abcdef") == id.npos;
}

Asking asking_of(std::string_view request) {
    std::string line(request.substr(0, request.find(" HTTP/1.1\r\nHost: docker\r\n")));
    if (line == "GET /_ping") return Asking::ping;
    const std::size_t path = line.find('/');
    const std::string version = line.substr(path, 6);
    HOLDS(version >= "/v1.41" && version <= "/v1.44");
    line.erase(path, version.size());
    const std::size_t id = path + std::string_view("/containers/").size();
    if (id < line.size() && is_hex_id(line.substr(id, 64))) line.replace(id, 64, "ID");

    static const std::map<std::string, Asking> known{
        {"GET /info", Asking::info},
        {"GET /images/sha256:00/json", Asking::image},
        {"POST /containers/create", Asking::create},
        {"GET /containers/ID/json", Asking::inspect},
        {"POST /containers/ID/attach?stream=1&stdin=1&stdout=1&stderr=1", Asking::attach},
        {"POST /containers/ID/wait?condition=removed", Asking::wait},
        {"GET /containers/json?all=1&filters=%7B%22label%22:%5B%22cordon.run=run%22%5D%7D", Asking::list},
        {"DELETE /containers/ID?force=1", Asking::remove}};
    const auto found = known.find(line);
    return found == known.end() ? Asking::unknown : found->second;
}

const inspector::Config& docker_config() {
    static const inspector::Config config{.plan = {.run = "run"},
                                          .agent = {.command = {"agent"}},
                                          .image = "sha256:00",
                                          .docker_socket = engine_name};
    return config;
}

void overlay(json::Value& value, const json::Value& changes) {
    for (const auto& [key, change] : changes.object()) {
        json::Value* old = value.find(key);
        if (old != nullptr && old->is_object() && change.is_object()) {
            overlay(*old, change);
        } else {
            value.set(key, change);
        }
    }
}

// A whole description is larger than an input, so the input gives only what differs from a faithful one.
json::Value describe_container(json::Value request, std::string_view changes) {
    json::Value made;
    made.set("HostConfig", request.take("HostConfig"));
    made.set("Image", std::as_const(request)["Image"]);
    made.set("Config", std::move(request));
    overlay(made, json::parse(changes).value_or(json::Value()));
    return made;
}

void check_confinement(const json::Value& made) {
    const json::Value& host = made["HostConfig"];
    HOLDS(host["NetworkMode"].string() == "none" && host["ReadonlyRootfs"].is_true());
    HOLDS(host["LogConfig"]["Type"].string() == "none" && json::dump(host["CapDrop"]) == R"(["ALL"])");
    HOLDS(!host["Privileged"].is_true() && host["PidMode"].string().empty());
    HOLDS(host["Binds"].array().empty() && host["CapAdd"].array().empty());
    HOLDS(made["Image"].string() == docker_config().image);
    HOLDS(made["Config"]["User"].string() == "60804:60804");
    for (const json::Value& mount : made["Mounts"].array()) HOLDS(mount["Type"].string() == "tmpfs");
}

// One input's conversation. Each request takes the next part: a raw response if that starts with "H",
// a faithful daemon's if it is empty, and otherwise the body of a successful one.
struct Conversation {
    Choices script;
    std::vector<Asking> asked;
    std::map<Asking, json::Value> said;  // The last body for each request, unless the response was raw.
    json::Value requested;               // The container.

    std::string answer(std::string_view head, std::string_view body) {
        const Asking asking = asking_of(head);
        HOLDS(asking != Asking::unknown);
        const bool listed_before = has(Asking::list);
        asked.push_back(asking);
        if (asking == Asking::create) requested = json::parse(body).value();
        std::string content(script.part());
        said.erase(asking);
        // If a second listing names containers, the inspector sleeps.
        if (asking == Asking::list && listed_before && content.contains('[')) content = "[]";
        if (content.starts_with('H')) return content;
        if (asking == Asking::ping)
            return "HTTP/1.1 200 OK\r\nApi-Version: 1.43\r\nContent-Length: 0\r\n\r\n";
        if (asking == Asking::attach) return "HTTP/1.1 101 UPGRADED\r\n\r\n";
        if (content.empty()) content = faithful_body(asking);
        if (asking == Asking::inspect) {
            said[asking] = describe_container(requested, content);
            content = json::dump(said[asking]);
        } else {
            said[asking] = json::parse(content).value_or(json::Value());
        }
        return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(content.size()) + "\r\n\r\n" + content;
    }

    [[nodiscard]] bool has(Asking asking) const { return std::ranges::count(asked, asking) > 0; }

    static std::string faithful_body(Asking asking) {
        switch (asking) {
            case Asking::image: return R"({"Id":"sha256:00"})";
            case Asking::create: return R"({"Id":")" + std::string(64, 'a') + R"("})";
            case Asking::wait: return R"({"StatusCode":0})";
            case Asking::list: return "[]";
            default: return "{}";
        }
    }
};

class Daemon {
public:
    // It is never destroyed, since its thread is never joined.
    static Daemon& instance() {
        static auto* const daemon = new Daemon;
        return *daemon;
    }

    void begin(Choices script) {
        const std::scoped_lock lock(serving_);
        conversation_ = {.script = script};
    }

    // Waits until the daemon has finished with the last request.
    [[nodiscard]] const Conversation& so_far() {
        const std::scoped_lock lock(serving_);
        return conversation_;
    }

private:
    Daemon() : listener_(listen_at(engine_name)) {
        std::thread([this] {
            while (true) serve(Fd(::accept(listener_.get(), nullptr, nullptr)));
        }).detach();
    }

    void serve(const Fd& connection) {
        if (!connection) return;  // libFuzzer's alarm interrupts any call.
        const std::scoped_lock lock(serving_);
        std::string request;
        while (!request.contains("\r\n\r\n")) read_more(connection, request);
        const std::string head = request.substr(0, request.find("\r\n\r\n") + 4);
        // Before the body is awaited, as a head with lines of the daemon's own could promise any length.
        HOLDS(asking_of(head) != Asking::unknown);
        const std::size_t size = std::stoul(head.substr(head.rfind(' ')));
        while (request.size() < head.size() + size) read_more(connection, request);
        write_all(connection.get(), conversation_.answer(head, request.substr(head.size())));
    }

    static void read_more(const Fd& connection, std::string& request) {
        std::array<char, 4096> block{};
        const ssize_t got = ::read(connection.get(), block.data(), block.size());
        if (got < 0 && errno == EINTR) return;
        HOLDS(got > 0);
        request.append(block.data(), got);
    }

    Fd listener_;
    std::mutex serving_;
    Conversation conversation_;
};

// An engine is accepted only if it has not said that its containers are beyond inspection.
void check_engine_greeting(Daemon& daemon) {
    std::ignore = inspector::connect_to_docker(docker_config());
    const Conversation& talk = daemon.so_far();
    if (!talk.said.contains(Asking::info)) return;
    const json::Value& about = talk.said.at(Asking::info);
    HOLDS(!about["OperatingSystem"].string().contains("Docker Desktop"));
    HOLDS(!about["DefaultRuntime"].string().contains("runsc"));
    for (const json::Value& option : about["SecurityOptions"].array())
        HOLDS(option.string() != "name=rootless" && option.string() != "name=userns");
}

// Containers count as gone only on an empty listing.
void check_run_removal(Daemon& daemon) {
    if (!inspector::remove_containers(engine_name, docker_config().plan.run)) return;
    const Conversation& talk = daemon.so_far();
    HOLDS(talk.asked.back() == Asking::list);
    if (talk.said.contains(Asking::list)) HOLDS(json::dump(talk.said.at(Asking::list)) == "[]");
}

void check_description(std::string_view changes) {
    static const json::Value request = [] {
        json::Value whole = inspector::container_request(docker_config(), {});
        // The profile is most of the request's size, and is compared like any other string.
        whole.find("HostConfig")->set("SecurityOpt", json::Array{"no-new-privileges"});
        return whole;
    }();
    const json::Value made = describe_container(request, changes);
    if (inspector::first_difference(request, made).empty()) check_confinement(made);
}

// Only a confined container is attached to. Once it is sealed no request is made, and its status is the
// daemon's.
void check_whole_container(Daemon& daemon) {
    inspector::Container container(docker_config());
    const Fd attached = container.create();
    container.seal();
    const std::size_t requests = daemon.so_far().asked.size();
    const std::optional<int> status = container.exit_status(Millis(1000));
    const bool removed = container.remove();

    const Conversation& talk = daemon.so_far();
    HOLDS(talk.asked.size() == requests && (status || !removed));
    if (talk.said.contains(Asking::inspect)) check_confinement(talk.said.at(Asking::inspect));
    if (!status || !talk.said.contains(Asking::wait)) return;
    HOLDS(talk.said.at(Asking::wait)["StatusCode"].integer() == *status);
}

// Building the seccomp profile takes as long as dozens of other inputs, so few inputs get that far.
bool may_build_container(std::string_view input) {
    return std::accumulate(input.begin(), input.end(), 0U) % 32 == 0;
}

// In every scene, nothing that the daemon says may turn a request into one that `asking_of` does not know.
void check_docker_engine(std::string_view input) {
    prepare_process();
    Choices choices{input};
    const auto scene = choices.byte() % scene_count;
    if (scene == description_alone) return check_description(choices.rest);
    Daemon& daemon = Daemon::instance();
    daemon.begin(choices);
    try {
        if (scene == engine_greeting) check_engine_greeting(daemon);
        if (scene == run_removal) check_run_removal(daemon);
        if (scene == whole_container && may_build_container(input)) check_whole_container(daemon);
    } catch (const Failure& failure) {
        HOLDS(failure.ending == Ending::refused);
        // A container that may have been made is looked for, which starts with a second greeting.
        const Conversation& talk = daemon.so_far();
        HOLDS(!talk.has(Asking::create) || std::ranges::count(talk.asked, Asking::ping) == 2);
    }
    // The daemon's thread reads the input, which libFuzzer frees next.
    std::ignore = daemon.so_far();
}

Seeds docker_engine_seeds() {
    const auto script = [](DockerScene scene, const std::vector<std::string>& replies) {
        std::string seed(1, static_cast<char>(scene));
        for (const std::string& reply : replies) seed += as_part(reply);
        return seed;
    };
    // Tabs after the last JSON text change nothing but the sum.
    const auto container = [&script](const std::vector<std::string>& replies) {
        std::string seed = script(whole_container, replies);
        while (!may_build_container(seed)) seed.insert(seed.size() - 1, "\t");
        return seed;
    };
    const std::string id = R"("Id":")" + std::string(64, 'b') + '"';
    const std::string ping = "HTTP/1.1 200 OK\r\nApi-Version: 1.51\r\nContent-Length: 2\r\n\r\nOK";
    const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    return {
        script(engine_greeting, {ping, R"({"OperatingSystem":"Debian","SecurityOptions":["name=seccomp"],)"
                                       R"("DefaultRuntime":"r","Runtimes":{"r":{"path":"runc"}}})"}),
        script(engine_greeting, {"", R"({"SecurityOptions":["name=userns"]})"}),
        script(engine_greeting, {"", "HTTP/1.1 500 No\r\nContent-Length: 15\r\n\r\n{\"message\":\"a\"}"}),
        script(engine_greeting, {"HTTP/1.1 204 OK\r\nLibpod-Api-Version: 4\r\n\r\n"}),
        script(run_removal, {"", "[{" + id + "}]", "HTTP/1.1 204 Gone\r\n\r\n"}),
        script(run_removal, {ping, chunked + "2\r\n[]\r\n0\r\n\r\n"}),
        char{description_alone} + std::string(R"({"HostConfig":{"Privileged":false,"Binds":[],"PidMode":"",)"
                                              R"("NetworkMode":"none"},"Mounts":[{"Type":"tmpfs"}]})"),
        char{description_alone} + std::string(R"({"Config":{"User":"0:0","Cmd":["a"]},"Image":"sha256:00"})"),
        container({"", "", R"({"Id":"sha256:00","Config":{"Env":["A=b"],"Volumes":{}}})", "", "", "",
                   R"({"StatusCode":7,"Error":{"Message":""}})"}),
        container({"", "", "", "{" + id + R"(,"Warnings":[]})", R"({"HostConfig":{"CapAdd":["ALL"]}})"})};
}

const Target docker_engine_target("docker_engine", check_docker_engine, docker_engine_seeds);

}  // namespace
}  // namespace cordon::fuzz
