#include "inspector/tools/init/presets.hpp"

#include <algorithm>

#include "inspector/tools/profile/preset.hpp"

namespace cordon::inspector {
namespace {

constexpr std::pair<std::string_view, std::string_view> bundled[]{
#include "inspector/tools/init/presets_built.hpp"
};

}  // namespace

std::vector<std::string_view> preset_names() {
    std::vector<std::string_view> names = profile::shipped_names();
    for (const auto& [path, text] : bundled) {
        const std::string_view name = path.substr(0, path.find_first_of("./"));
        if (path.substr(name.size()) == ".toml") names.push_back(name);
    }
    std::ranges::sort(names);
    return names;
}

std::map<std::string, std::string> preset_files(const std::string& name) {
    std::map<std::string, std::string> files;
    for (const auto& [path, text] : bundled) {
        if (path == name + ".toml") {
            files.emplace("cordon.toml", text);
        } else if (path.starts_with(name + '.')) {
            files.emplace(path.substr(name.size() + 1), text);
        } else if (path.starts_with(name + '/')) {
            files.emplace(path, text);
        }
    }
    if (files.empty()) files.emplace("cordon.toml", profile::preset_of(profile::load_profile(name)));
    return files;
}

}  // namespace cordon::inspector
