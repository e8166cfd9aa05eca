// Puts stored changes, or a stored HOME, into a folder.
#pragma once

#include "bridge/applier/protection.hpp"
#include "common/protocol/collection.hpp"

namespace cordon::applier {

struct Verdict {
    collection::Applied outcome = collection::Applied::damaged;
    std::vector<std::string> lines;  // One for each file that is in the way.
};

// All or nothing. A file that is already as the patch would leave it is passed over.
[[nodiscard]] Verdict apply_patch(int folder, std::string_view text, const Protection& protection);

// Adds to a fresh HOME. What the sandbox already has there, such as a mount point, stays.
[[nodiscard]] Verdict unpack_home(int folder, std::string_view packed);

}  // namespace cordon::applier
