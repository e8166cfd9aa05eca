// Finds the paths that the agent may have changed, without reading their content.
#pragma once

#include "bridge/collector/rules.hpp"
#include "common/files/tree.hpp"
#include "common/protocol/collection.hpp"

namespace cordon::collector {

struct Trees {
    int project = -1, workspace = -1;
    std::optional<int> upper;  // Only an overlay has one.
    collection::ManifestHead times{};
    std::map<std::string, Listing> copied;  // Only a copy has these: what was in each folder.

    void read_manifest(std::string_view manifest);
};

struct Suspect {
    std::string path;
    bool existed = false, exists = false;
    bool only_read = false;  // Its times show no write, but tmpfs does not date a write through a mapping.
    std::optional<patch::Version> indexed;  // What git had at the start, if the host has touched it since.
};

// What will not be in the patch.
class Omissions {
public:
    void leave_out(std::string_view path, std::string_view why, std::size_t count = 1);

    std::uint64_t ignored = 0, left_out = 0;
    std::string notes;  // The first few of those left out, by name.

private:
    std::size_t named_ = 0;
};

[[nodiscard]] std::vector<Suspect> survey(const Trees& trees, Rules& rules, Omissions& omissions);

}  // namespace cordon::collector
