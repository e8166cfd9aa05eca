#pragma once

#include <filesystem>

#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

// By its name, with or without a version.
[[nodiscard]] inline bool is_interpreter(const std::filesystem::path& program) {
    const std::string name = program.filename();
    return proc::lists("python,pypy,node,nodejs,deno,bun,ruby,perl,php,lua,java,dotnet,sh,bash,dash,zsh,env",
                       name.substr(0, name.find_first_of("0123456789")));
}

}  // namespace cordon::inspector
