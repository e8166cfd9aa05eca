#include "inspector/host/environment.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <ranges>

namespace cordon::inspector {

namespace fs = std::filesystem;

std::string environment_value(const std::string& name) {
    const char* value = std::getenv(name.c_str());
    return value != nullptr ? value : "";
}

void forget_environment() {
    for (char** entry = environ; *entry != nullptr; ++entry) explicit_bzero(*entry, std::strlen(*entry));
}

fs::path find_program(const std::string& name, std::string_view path) {
    for (const auto part : std::views::split(path, ':')) {
        fs::path candidate = fs::path(std::string_view(part)) / name;
        std::error_code unreadable;
        if (candidate.is_absolute() && fs::is_regular_file(candidate, unreadable) &&
            ::access(candidate.c_str(), X_OK) == 0) {
            return candidate;
        }
    }
    return {};
}

fs::path find_program(const std::string& name) {
    const char* path = std::getenv("PATH");
    return find_program(name, path != nullptr ? path : default_path);
}

}  // namespace cordon::inspector
