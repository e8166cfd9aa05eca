// The self-test's temporary folder, and real runs of the probe under the operator's sandbox profile.
#pragma once

#include "common/json/json.hpp"
#include "inspector/config/config.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

struct Finding {
    enum Status : std::uint8_t { pass, fail, skip };
    std::string id;
    std::string route;  // The kind of path for which `scope` takes it as an analogue.
    Status status;
    bool control;  // Whether its observer was shown to work.
    std::string detail;
};
using Findings = std::vector<Finding>;

// Removed, with all that is in it, when destroyed. Only this user can enter it.
struct TemporaryFolder {
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();
    fs::path path;
};

struct Outcome {
    std::string out, err;
};

// The probe's arguments as each of two tool servers. One that has none is left out.
struct ToolArguments {
    std::vector<std::string> plain, scoped;
    std::string destination;  // The scoped one's.
};

class Rig {
public:
    // Where the agent is shown `view`, on bubblewrap.
    static constexpr const char* view_inside = "/cordon-selftest";

    explicit Rig(const Config& profile);
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;
    ~Rig();

    // A `cordon run` of the probe. `streams` are its 0, 1 and 2.
    [[nodiscard]] Command run(std::vector<std::string> agent, const ToolArguments& tools,
                              const std::vector<int>& streams) const;
    // The probe, unconfined.
    [[nodiscard]] Command control(std::vector<std::string> arguments, const std::vector<int>& streams) const;
    // Starts the command that `make` returns for three streams, and waits for its success.
    Outcome finish(
        std::string_view what, std::string_view input, const std::function<Command(std::vector<int>)>& make,
        const std::function<void()>& meanwhile = [] {}) const;
    // What Docker says of a live run's container. Null if there is none.
    [[nodiscard]] json::Value live_container() const;
    [[nodiscard]] const std::string& image() const { return image_id_; }
    // The PID 1 of a live run's container.
    [[nodiscard]] pid_t container_init() const;
    // Removes what the runs left, and the probe's image. False if something may remain.
    bool clean();

    const Config& config;
    const Waiter waiter;  // A signal becomes a Failure, so that everything is still removed.
    const TemporaryFolder folder;
    const fs::path view = folder.path / "view", state = folder.path / "state",
                   tool_log = folder.path / "tool.log";
    bool with_tool = true, memory_enforced = true;

private:
    void import_image();

    std::string image_name_, image_id_;
};

void write_file(const fs::path& path, std::string_view content, mode_t mode);

[[nodiscard]] std::string contents_below(const fs::path& folder);
[[nodiscard]] std::string new_canary();
[[nodiscard]] Finding judge_exit(const char* id, const char* route, const char* attempt, bool leaked,
                                 bool works);

void probe_core_dumps(const Rig& rig, Findings& findings);
void probe_container_log(const Rig& rig, Findings& findings);
void probe_exits(const Rig& rig, Findings& findings);
void probe_supervision(const Rig& rig, Findings& findings);

}  // namespace cordon::inspector
