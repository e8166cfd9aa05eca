// Has the surveyor read the project, which the inspector itself never does.
#pragma once

#include "inspector/workspace/layers.hpp"

namespace cordon::inspector {

struct Survey {
    std::vector<Grant> shown;          // What git needs beside the project.
    std::vector<std::string> notices;  // For the operator.
};

// Fills the layers and the store's baseline, and sets the workspace's repository. With `keeps` false, no
// content of the project's is stored.
[[nodiscard]] Survey survey_project(Config& config, const fs::path& store, const Layers& layers, bool keeps,
                                    const Waiter& waiter);

}  // namespace cordon::inspector
