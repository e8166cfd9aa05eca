// Brings changes together with what the host has now. Nothing is written here.
#pragma once

#include "bridge/workspace/work.hpp"

namespace cordon::workspace {

struct Merged {
    Changes files;  // From what the host has to what it should get.
    // Where both sides changed the same thing, with the reason. `files` has markers for those that are text.
    std::map<std::string, std::string> conflicts;
    // The `identity_of` each host file when it was read. Empty where there was no file.
    std::map<std::string, std::string> identities;
};

// Empty where there is no file.
[[nodiscard]] std::string identity_on_host(int host, const std::string& path);

[[nodiscard]] Merged merge_with_host(const Changes& changes, int host, const Blobs& blobs);

// The changes that a patch of format 1 makes to the host's files as they are now.
[[nodiscard]] Changes changes_of_patch(std::string_view patch, int host, const Blobs& blobs);
// The patch in such a file, which starts with lines that name what was left out.
[[nodiscard]] std::string read_patch(int file);

}  // namespace cordon::workspace
