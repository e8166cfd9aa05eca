// Builds a run up to the moment before admission. Nothing here reads the input.
#pragma once

#include <list>

#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {

class Launch {
public:
    // `input` and `result` are passed on to gatewayd and closed.
    Launch(Config config, const fs::path& state, Fd input, Fd result);

    // In the order of promise: host, sandboxes, inspection, watcher, the other three, then host and
    // sandbox again. Throws a Failure; `conclude` must follow either way.
    void build();

    // What the rest of the run needs, and all that remains open after `build`.
    Config config;
    const Millis started = now();
    RunFolder folder;
    Patience patience;
    Site site;
    json::Value report;
    Fd core_pattern, tally;
    Fd orders, notices, watcher_notices;  // To and from gatewayd; from the watcher.
    std::unique_ptr<Sandbox> agent;
    std::list<Bubblewrap> servers;
    std::optional<Process> gatewayd, bridge, watcher;

    // In a rehearsal, each stdio server's stderr.
    std::vector<Fd> server_errors;
    // Called as each step of `build` succeeds, for `check`.
    std::function<void(std::string_view step, std::string_view detail)> on_step = [](auto, auto) {};

    [[nodiscard]] std::vector<int> victims() const;

private:
    void start_gatewayd();
    void check_host();
    void build_sandboxes();
    void build_server(const StdioServer& server, std::size_t index);
    void start_servers();
    void create_container();
    void start_bridge_and_watcher();
    void check_confined() const;
    void expect(const Fd& pipe, std::uint8_t word, Ending if_dead) const;
    void record() const;

    // Descriptors on their way to a child. They close when `build` ends.
    struct Plumbing {
        Fd input, result, bridge_socket, to_gatewayd;
        Pipe agent_gate;
        std::vector<Fd> server_streams;
        std::array<Fd, 3> agent_streams;  // The bridge's ends.
    } plumbing_;
};

}  // namespace cordon::inspector
