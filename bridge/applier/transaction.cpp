#include "bridge/applier/transaction.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "common/files/patch.hpp"

namespace cordon::applier {
namespace {

// A name in a folder that was reached without links.
struct Place {
    Place(int root, std::string_view path)
        : folder(open_beneath(root, parent_of(path), O_PATH | O_DIRECTORY)), name(last_name(path)) {}

    Fd folder;
    std::string name;
};

bool move_beneath(int root, const std::string& from, const std::string& to) {
    const Place source(root, from);
    if (!source.folder) return false;
    const Place target(root, to);
    return target.folder && ::renameat(source.folder.get(), source.name.c_str(), target.folder.get(),
                                       target.name.c_str()) == 0;
}

bool make_folder_beneath(int root, std::string_view path, mode_t mode) {
    const Place place(root, path);
    return place.folder && ::mkdirat(place.folder.get(), place.name.c_str(), mode) == 0;
}

bool remove_folder_beneath(int root, std::string_view path) {
    const Place place(root, path);
    return place.folder && ::unlinkat(place.folder.get(), place.name.c_str(), AT_REMOVEDIR) == 0;
}

}  // namespace

std::string Transaction::staged(std::string_view age, std::size_t number) const {
    return join_path(patch::staging_folder, name_ + "-" + std::string(age) + std::to_string(number));
}

bool Transaction::begin() {
    if (!make_folder_beneath(root_, patch::staging_folder, 0700)) {
        if (errno != EEXIST) return false;
        const auto left = list_beneath(root_, patch::staging_folder);
        const auto is_ours = [this](const auto& entry) { return entry.first.starts_with(name_); };
        taken_over_ = left && std::ranges::all_of(*left, is_ours);
        errno = EEXIST;
        if (!taken_over_) return false;
    }
    staging_ = open_beneath(root_, patch::staging_folder, O_PATH | O_DIRECTORY);
    return static_cast<bool>(staging_);
}

// Whatever fails here is found when the path is compared with the patch, or staged again.
void Transaction::recover(std::size_t number, const std::string& path, bool has_successor) {
    if (!taken_over_) return;
    ::unlinkat(staging_.get(), std::string(last_name(staged("new-", number))).c_str(), 0);
    if (!has_successor) {
        removed_.push_back(path);
    } else if (!stat_beneath(root_, path) && errno == ENOENT) {
        move_beneath(root_, staged("old-", number), path);
    }
}

bool Transaction::stage_file(std::size_t number, std::string_view content, mode_t mode, bool exact) {
    Fd file = open_beneath(root_, staged("new-", number), O_WRONLY | O_CREAT | O_EXCL, mode);
    if (!file || !write_all(file.get(), content)) return false;
    if (exact && ::fchmod(file.get(), mode) != 0) return false;
    return ::close(file.release()) == 0;  // A network file system reports a full disk only here.
}

bool Transaction::stage_link(std::size_t number, const std::string& target) {
    const std::string name(last_name(staged("new-", number)));
    return ::symlinkat(target.c_str(), staging_.get(), name.c_str()) == 0;
}

bool Transaction::remove(std::size_t number, const std::string& path) {
    if (!move_beneath(root_, path, staged("old-", number))) return false;
    undo_.emplace_back([this, number, path] { return move_beneath(root_, staged("old-", number), path); });
    removed_.push_back(path);
    return true;
}

bool Transaction::make_folders(std::string_view path) {
    if (open_beneath(root_, path, O_PATH | O_DIRECTORY)) return true;
    if (errno != ENOENT || path.empty()) return false;
    if (!make_folders(parent_of(path)) || !make_folder_beneath(root_, path, 0777)) return false;
    undo_.emplace_back([this, made = std::string(path)] { return remove_folder_beneath(root_, made); });
    return true;
}

bool Transaction::remove_empty_tree(const std::string& path) {
    const auto about = stat_beneath(root_, path);
    if (!about) return errno == ENOENT;
    if (!S_ISDIR(about->st_mode) || !is_plain_path(path)) {
        errno = EEXIST;
        return false;
    }
    for (const auto& [name, entry] : list_beneath(root_, path).value_or(Listing())) {
        if (!remove_empty_tree(join_path(path, name))) return false;
    }
    if (!remove_folder_beneath(root_, path)) return false;
    undo_.emplace_back(
        [this, path, mode = about->st_mode] { return make_folder_beneath(root_, path, mode); });
    return true;
}

bool Transaction::place(std::size_t number, const std::string& path) {
    if (!make_folders(parent_of(path)) || !remove_empty_tree(path)) return false;
    if (!move_beneath(root_, staged("new-", number), path)) return false;
    undo_.emplace_back([this, number, path] { return move_beneath(root_, path, staged("new-", number)); });
    return true;
}

void Transaction::remove_staging() {
    for (const auto& [name, entry] : list_beneath(staging_.get(), "").value_or(Listing()))
        ::unlinkat(staging_.get(), name.c_str(), 0);
    remove_folder_beneath(root_, patch::staging_folder);
}

void Transaction::commit() {
    remove_staging();
    for (const std::string& path : removed_) {
        std::string_view folder = parent_of(path);
        while (!folder.empty() && remove_folder_beneath(root_, folder)) folder = parent_of(folder);
    }
}

bool Transaction::roll_back() {
    for (; !undo_.empty(); undo_.pop_back()) {
        if (!undo_.back()()) return false;
    }
    if (taken_over_) return false;
    if (staging_) remove_staging();
    return true;
}

}  // namespace cordon::applier
