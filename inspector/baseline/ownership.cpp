#include "inspector/baseline/ownership.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

namespace fs = std::filesystem;

constexpr int most_links_followed = 8;

// Whoever can write to a folder on the way can put another file there, so each step is checked, and so is
// each step to a link's target. An access list that lets someone write shows in the group's bits.
std::optional<std::string> fault_on_the_way(const fs::path& path, int& links_left) {
    fs::path step;
    for (const fs::path& name : path) {
        step /= name;
        struct stat about{};
        if (::lstat(step.c_str(), &about) != 0) {
            return fmt::format("{}: {}; it must be there, and every account must be able to reach it",
                               step.string(), last_error());
        }
        if (about.st_uid != 0) return fmt::format("{} is not root's; run chown root on it", step.string());
        if (S_ISLNK(about.st_mode)) {
            if (--links_left < 0) return fmt::format("{} leads through too many links", step.string());
            if (auto fault = fault_on_the_way(step.parent_path() / fs::read_symlink(step), links_left))
                return fault;
        } else if ((about.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
            return fmt::format("others than root can write to {}; run chmod go-w on it", step.string());
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::string> fault_in_ownership(const fs::path& file) {
    int links_left = most_links_followed;
    if (auto fault = fault_on_the_way(file, links_left)) return fault;
    if (!fs::is_regular_file(file))
        return fmt::format("{} is not a regular file; make it one", file.string());
    return std::nullopt;
}

}  // namespace cordon::inspector
