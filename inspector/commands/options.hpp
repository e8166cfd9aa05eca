// What the command line says of a run.
#pragma once

#include <string>
#include <vector>

namespace cordon::inspector {

struct RunOptions {
    std::string config, state;
    std::string input, output, report;
    bool request = false;
    std::string name;
    std::vector<std::string> tags;
    std::vector<std::string> settings;  // Each is the NAME=VALUE of a --set.
    std::string settings_file;
    std::string workspace, resume;
    std::vector<std::string> include;
};

}  // namespace cordon::inspector
