#include "inspector/config/secret_command.hpp"

#include <span>

#include "inspector/host/environment.hpp"

namespace cordon::inspector {

namespace fs = std::filesystem;

fs::path program_of(const Secret& secret) {
    const std::string& name = secret.command.at(0);
    return name.contains('/') ? fs::path(name) : find_program(name);
}

std::vector<fs::path> files_of_command(const Secret& secret) {
    if (secret.command.empty()) return {};
    std::vector<fs::path> files;
    if (fs::path program = program_of(secret); !program.empty()) files.push_back(std::move(program));
    for (const std::string& word : std::span(secret.command).subspan(1)) {
        const std::string path = word.substr(word.starts_with('-') ? word.find('=') + 1 : 0);
        std::error_code absent;
        if (!path.empty() && fs::exists(fs::path(secret.folder) / path, absent))
            files.push_back(fs::path(secret.folder) / path);
    }
    return files;
}

}  // namespace cordon::inspector
