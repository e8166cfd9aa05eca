// Files that something on the host runs or obeys without being asked. To change one takes --allow.
// No such list is complete, since source code runs too.
#pragma once

#include "common/files/patterns.hpp"

namespace cordon::workspace {

class Protection {
public:
    // `own` are the paths of Cordon's configuration in the project.
    Protection(int project, std::vector<std::string> own, Patterns allowed);

    [[nodiscard]] bool forbids(const std::string& path) const;

private:
    [[nodiscard]] bool is_in_bare_repository(std::string_view path) const;

    int project_;
    std::vector<std::string> own_;
    Patterns listed_, allowed_;
};

}  // namespace cordon::workspace
