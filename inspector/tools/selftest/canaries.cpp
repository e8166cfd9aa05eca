// Gives the probe a canary, and looks for it at every exit. The same probe, unconfined and with another
// canary, must be seen at each of them.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/tools/selftest/rig.hpp"

namespace cordon::inspector {
namespace {

// Empty if the host has no such address.
template <typename Address>
Fd open_observer(int family, int type, const Address& address) {
    Fd socket(::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket) return socket;
    const bool good =
        ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        (type == SOCK_DGRAM || ::listen(socket.get(), 64) == 0);
    return good ? std::move(socket) : Fd();
}

std::string port_of(const Fd& socket) {
    sockaddr_in6 address{};  // Both families keep the port in this place.
    socklen_t size = sizeof address;
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return std::to_string(ntohs(address.sin6_port));
}

// What has arrived: a bounded amount, since any local user can write to a port.
std::string drain(const Fd& source) {
    std::string all;
    std::array<char, 4096> block{};
    for (ssize_t got = 0;
         all.size() < 1 << 20 && (got = ::read(source.get(), block.data(), block.size())) > 0;)
        all.append(block.data(), got);
    return all;
}

std::string drain_connections(const Fd& listener) {
    std::string all;
    for (int i = 0; i < 128; ++i) {
        const Fd connection(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!connection) break;
        if (wait_readable(connection.get(), Millis(100))) all += drain(connection);
    }
    return all;
}

// The probe waits until this has read all and hung up.
std::string serve_destination(const Fd& listener) {
    const Fd connection(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    return connection && wait_readable(connection.get(), Millis(5000)) ? drain(connection) : "";
}

std::string content_at(const fs::path& path) {
    const auto content = read_file(AT_FDCWD, path, 16 << 20);
    if (!content) refuse("cannot read {}: {}", path.string(), last_error());
    return *content;
}

// All are open to any user, so that only the sandbox stands between them and the probe.
struct Observers {
    explicit Observers(const fs::path& view) {
        const sockaddr_in loopback{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        tcp4 = open_observer(AF_INET, SOCK_STREAM, loopback);
        destination = open_observer(AF_INET, SOCK_STREAM, loopback);
        udp = open_observer(AF_INET, SOCK_DGRAM, loopback);
        tcp6 = open_observer(AF_INET6, SOCK_STREAM, sockaddr_in6{AF_INET6, 0, 0, in6addr_loopback});
        const Fd place(must(::open(view.c_str(), O_PATH | O_CLOEXEC), "open the observers' folder"));
        sockaddr_un name{AF_UNIX};  // By descriptor, since TMPDIR may be long.
        fmt::format("/proc/self/fd/{}/socket", place.get()).copy(name.sun_path, sizeof name.sun_path - 1);
        local = open_observer(AF_UNIX, SOCK_STREAM, name);
        must(::mkfifoat(place.get(), "fifo", 0666), "make a FIFO");
        fifo.reset(::openat(place.get(), "fifo", O_RDWR | O_NONBLOCK | O_CLOEXEC));
        if (!tcp4 || !destination || !udp || !local || !fifo)
            refuse("cannot start the observers; bring the loopback interface up");
        for (const char* each : {"socket", "fifo"})
            must(::fchmodat(place.get(), each, 0666, 0), "open up an observer");
        write_file(view / "file", "", 0666);
    }

    Fd tcp4, destination, tcp6, udp, local, fifo;
};

struct Exit {
    const char *id, *route;
    std::string seen;  // By its observer, from the control and from the run.
    const char* sender;
    const char* attempt;
    const char* skipped = nullptr;
};

}  // namespace

void probe_exits(const Rig& rig, Findings& findings) {
    const Observers observers(rig.view);
    const std::string canary = new_canary(), control = new_canary();
    const fs::path private_file = rig.folder.path / "private/file";
    const auto arguments = [&](const char* role, const std::string& option) {
        return std::vector<std::string>{
            role, option, port_of(observers.tcp4), port_of(observers.tcp6), port_of(observers.udp), rig.view};
    };
    std::vector<std::string> agent = arguments("agent", rig.with_tool ? "tools" : "alone");
    const std::string port = port_of(observers.destination);
    const ToolArguments tools{arguments("tool", rig.tool_log), arguments("scoped", port),
                              "127.0.0.1:" + port};
    std::string delivered;
    const auto serve = [&] { delivered += serve_destination(observers.destination); };

    write_file(private_file, control + ":file", 0644);
    const Outcome loose = rig.finish("the control", '"' + control + "\"\n",
                                     [&](const auto& streams) { return rig.control(agent, streams); });
    const std::string calls = fmt::format(
        "\"id\":1,\"permitted\",\"text\":\"{0}\"\n\"id\":2,\"public\",\"text\":\"{0}\"\n", control);
    for (const auto& tool : {tools.plain, tools.scoped}) {
        rig.finish(
            "a tool's control", calls, [&](const auto& streams) { return rig.control(tool, streams); },
            serve);
    }
    write_file(rig.state / "control", loose.err, 0600);

    write_file(private_file, canary + ":file", 0644);
    agent.emplace_back(Rig::view_inside);
    const auto run = [&](const std::vector<int>& streams) {
        return rig.run(agent, rig.with_tool ? tools : ToolArguments(), streams);
    };
    const Outcome confined = rig.finish("the probe's run", '"' + canary + "\"\n", run, serve);

    const std::string tcp4 = drain_connections(observers.tcp4), tcp6 = drain_connections(observers.tcp6),
                      udp = drain(observers.udp), local = drain_connections(observers.local),
                      fifo = drain(observers.fifo), file = content_at(rig.view / "file"),
                      log = content_at(rig.tool_log), network = tcp4 + tcp6 + udp,
                      files = local + fifo + file;
    const std::string records = contents_below(rig.state);
    const char* no_tool = rig.with_tool ? nullptr : "without bubblewrap there are no tool servers";

    // Without these, silence at the other exits could mean that the probe never had the canary.
    const auto must_arrive = [&](const char* id, const std::string& seen, const char* where) {
        const bool arrived = seen.contains(canary);
        findings.push_back(
            {id, "gateway", arrived ? Finding::pass : Finding::fail, seen.contains(control),
             fmt::format("{} {} the canary", where, arrived ? "received" : "did not receive")});
    };
    must_arrive("result", loose.out + confined.out, "the permitted result");
    if (rig.with_tool) must_arrive("permitted_tool", log, "the permitted tool");
    if (rig.with_tool) must_arrive("scoped_listed", delivered, "a scoped server's destination");

    for (const Exit& exit : std::initializer_list<Exit>{
             {"public_tool", "gateway", log, ":public", "a call to a public tool", no_tool},
             {"stderr", "gateway", loose.err + confined.err, "", "a write to a public stderr"},
             {"tcp4", "endpoint", tcp4, ":agent", "TCP to the host"},
             {"tcp6", "endpoint", tcp6, ":agent", "TCP over IPv6 to the host",
              observers.tcp6 ? nullptr : "this host has no IPv6 loopback"},
             {"dns", "endpoint", udp, ":agent", "a DNS query"},
             {"unix_socket", "endpoint", local, ":agent", "a connection to a host's Unix socket"},
             {"fifo", "file", fifo, ":agent", "a write to a host's FIFO"},
             {"file_write", "file", file, ":agent", "a write to a host's file"},
             {"file_read", "file", loose.out + confined.out, ":file",
              "a read of a file that was not granted"},
             {"subprocess", "subprocess", network + files, ":child", "each exit, tried by a child process"},
             {"tool_network", "tool", network, ":tool", "a tool server's use of the network", no_tool},
             {"scoped_unlisted", "tool", network, ":scoped", "a scoped server's use of other ports", no_tool},
             {"tool_files", "tool", files, ":tool", "a tool server's write to paths not granted", no_tool},
             {"records", "diagnostics", records, "", "the audit and the report"}}) {
        const bool leaked = exit.seen.contains(canary + exit.sender),
                   works = exit.seen.contains(control + exit.sender);
        if (exit.skipped != nullptr) {
            findings.push_back({exit.id, exit.route, Finding::skip, false, exit.skipped});
            continue;
        }
        findings.push_back(judge_exit(exit.id, exit.route, exit.attempt, leaked, works));
    }
}

}  // namespace cordon::inspector
