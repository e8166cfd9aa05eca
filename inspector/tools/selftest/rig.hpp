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

class Rig {
public:
    // Where the agent is shown `view`, on bubblewrap.
    static constexpr const char* view_inside = "/cordon-selftest";

    explicit Rig(const Config& profile);
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;
    ~Rig();

    // A `cordon run` of the probe, with a tool server if that has arguments. `streams` are its 0, 1 and 2.
    [[nodiscard]] Command run(std::vector<std::string> agent, std::vector<std::string> tool,
                              std::vector<int> streams) const;
    // The probe, unconfined.
    [[nodiscard]] Command control(std::vector<std::string> arguments, std::vector<int> streams) const;
    // The PID 1 of a live run's container.
    [[nodiscard]] pid_t container_init() const;
    // Removes what the runs left, and the probe's image. False if something may remain.
    bool clean();

    const Config& config;
    const Patience patience;  // A signal becomes a Failure, so that everything is still removed.
    const TemporaryFolder folder;
    const fs::path view = folder.path / "view", state = folder.path / "state",
                   tool_log = folder.path / "tool.log";
    bool with_tool = true, memory_enforced = true;

private:
    void import_image();

    std::string image_name_, image_id_;
};

void write_file(const fs::path& path, std::string_view content, mode_t mode);

void probe_exits(const Rig& rig, Findings& findings);
void probe_supervision(const Rig& rig, Findings& findings);

}  // namespace cordon::inspector
