// The mounts that hold what the agent writes: its layer over the project, its git folder and its HOME.
#pragma once

#include "inspector/config/config.hpp"
#include "inspector/process.hpp"
#include "inspector/runtime/bubblewrap/owner.hpp"

namespace cordon::inspector {

// Each mount is attached nowhere, and lives as long as its descriptor. One that is not needed is /dev/null.
class Layers {
public:
    enum class Kind : std::uint8_t {
        disk,    // An overlay whose upper layer is in the store.
        memory,  // An overlay whose upper layer is a tmpfs.
        copy,    // Where there can be no overlay: all of the project, in a tmpfs.
    };

    // Chooses the first kind that this host and this project allow, and makes the folders for the surveyor.
    Layers(const Config& config, const fs::path& store, bool may_use_disk, Ids agent, const Waiter& waiter);
    // When the surveyor has filled those.
    void mount();

    Kind kind = Kind::copy;
    // For the surveyor.
    Fd upper = open_null(), masked = open_null(), settings = open_null();
    // For the sandbox, with `settings`.
    Fd project = open_null(), repository = open_null(), home = open_null();
    // For the collector, read-only: the project without the agent's changes, and the folders of the layers.
    Fd given = open_null(), written = open_null(), home_written = open_null();

private:
    [[nodiscard]] int in_namespace(const std::function<int()>& work) const;
    [[nodiscard]] Kind prepare(bool may_use_disk) const;
    [[nodiscard]] std::optional<std::string> host_layer() const;
    [[nodiscard]] bool attach_store() const;
    void mount_project(const std::string& layers) const;
    void mount_folder(const std::string& layers, const char* name, bool on_disk, const Fd& slot) const;

    const Config& config_;
    const fs::path store_;
    const Ids agent_;
    const Waiter& waiter_;
};

// In bytes: workspace.size, or what holds without one.
[[nodiscard]] std::uint64_t size_limit(const Config& config, Layers::Kind kind);

}  // namespace cordon::inspector
