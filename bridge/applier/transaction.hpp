// Changes to a folder that can be taken back. New files wait in a staging folder, and old ones move into it,
// so that each step is one rename. No step follows a link. The staged files carry the patch's name, so that
// a transaction can take over from one that was killed. The caller keeps two live ones apart.
#pragma once

#include <functional>

#include "common/files/tree.hpp"

namespace cordon::applier {

// Each call that fails leaves the cause in errno.
class Transaction {
public:
    Transaction(int root, std::string name) : root_(root), name_(std::move(name)) {}

    // Fails with EEXIST if the staging folder holds anything that is not of this patch.
    [[nodiscard]] bool begin();
    // After a takeover, leaves `path` as it was either before step `number` or after it.
    void recover(std::size_t number, const std::string& path, bool has_successor);

    // These two prepare the new content of step `number`. Without `exact`, the umask applies.
    [[nodiscard]] bool stage_file(std::size_t number, std::string_view content, mode_t mode, bool exact);
    [[nodiscard]] bool stage_link(std::size_t number, const std::string& target);

    [[nodiscard]] bool remove(std::size_t number, const std::string& path);
    // Makes the folders above it. Replaces nothing but folders that have no file in them.
    [[nodiscard]] bool place(std::size_t number, const std::string& path);

    // Deletes the old files, and the folders that their removal emptied.
    void commit();
    // If this fails, as it does after a takeover, the staging folder stays, with the old files in it.
    [[nodiscard]] bool roll_back();

private:
    [[nodiscard]] std::string staged(std::string_view age, std::size_t number) const;
    [[nodiscard]] bool make_folders(std::string_view path);
    [[nodiscard]] bool remove_empty_tree(const std::string& path);
    void remove_staging();

    int root_;
    std::string name_;
    Fd staging_;
    bool taken_over_ = false;
    std::vector<std::function<bool()>> undo_;
    std::vector<std::string> removed_;
};

}  // namespace cordon::applier
