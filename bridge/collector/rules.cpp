#include "bridge/collector/rules.hpp"

#include "bridge/git/index.hpp"
#include "common/files/tree.hpp"

namespace cordon::collector {
namespace {

constexpr off_t max_list_size = 1 << 20;
constexpr off_t max_index_size = 256 << 20;

std::string read_if_there(int root, const std::string& path, off_t limit) {
    const auto about = stat_beneath(root, path);
    if (!about || !S_ISREG(about->st_mode) || about->st_size > limit) return {};
    return read_beneath(root, path, *about).value_or("");
}

}  // namespace

Rules::Rules(int project, GitFolder git, Patterns excluded)
    : project_(project),
      git_(std::move(git)),
      excluded_(std::move(excluded)),
      repository_list_(
          Patterns::parse(read_if_there(git_.root, join_path(git_.common, "info/exclude"), max_list_size))),
      index_(read_if_there(git_.root, join_path(git_.own, "index"), max_index_size)) {}

const Patterns& Rules::list_in(std::string_view folder) {
    if (const auto known = lists_.find(folder); known != lists_.end()) return known->second;
    const std::string text = read_if_there(project_, join_path(folder, ".gitignore"), max_list_size);
    return lists_.emplace(folder, Patterns::parse(text)).first->second;
}

bool Rules::excludes(const std::string& path, bool is_folder) const {
    return excluded_.verdict(path, is_folder).value_or(false);
}

bool Rules::ignores(const std::string& path, bool is_folder) {
    // The nearest list that has an opinion decides.
    std::string_view folder = path;
    do {
        folder = parent_of(folder);
        const std::string_view inside = std::string_view(path).substr(folder.empty() ? 0 : folder.size() + 1);
        if (const auto verdict = list_in(folder).verdict(inside, is_folder)) return *verdict;
    } while (!folder.empty());
    return repository_list_.verdict(path, is_folder).value_or(false);
}

std::optional<patch::Version> Rules::indexed(const std::string& path) {
    if (!tracked_) tracked_ = git::tracked_paths(index_);
    const auto found = tracked_->find(path);
    if (found == tracked_->end()) return std::nullopt;
    return found->second;
}

}  // namespace cordon::collector
