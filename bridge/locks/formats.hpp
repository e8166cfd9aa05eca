// The lock files of npm, Yarn, pnpm, pip, Pipenv, Poetry, PDM, uv, cargo and Go.
#pragma once

#include <string_view>

#include "common/packages/leads.hpp"

namespace cordon::packages {

struct LockFormat {
    const char* pattern;  // For a file's name.
    Registry registry;
    // False if the text is not in this format. Packages from a folder or from git give no leads.
    bool (*read)(std::string_view text, Leads& leads);
};

// Null if the file at this path is no lock file.
[[nodiscard]] const LockFormat* lock_format_of(std::string_view path);

}  // namespace cordon::packages
