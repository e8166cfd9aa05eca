// What of the host `cordon start` shows to the agent, and what it leaves out.
#pragma once

#include <map>
#include <set>

#include "inspector/tools/profile/document.hpp"

namespace cordon::inspector::start {

using profile::Strings;

// What exists and matches, sorted. Only `pattern` is one: the folder's name is taken as it is.
[[nodiscard]] std::vector<fs::path> matches(const fs::path& folder, const std::string& pattern);

class Views {
public:
    explicit Views(fs::path project);

    [[nodiscard]] const fs::path& project() const { return project_; }
    [[nodiscard]] const fs::path& home() const { return home_; }

    // Code, at its own path.
    void show(const fs::path& path);
    [[nodiscard]] bool shows(const fs::path& path) const;
    // The user's own files, at `name` in the agent's HOME, without the secrets among them.
    void bring(const fs::path& path, const fs::path& name);
    // A file that holds secrets. No link leads `bring` to it.
    void keep_back(const fs::path& file);

    void leave_out(const std::string& what);
    void leave_out_file(const fs::path& path) { leave_out(short_name(path)); }
    [[nodiscard]] std::string short_name(const fs::path& path) const;  // With "~".
    [[nodiscard]] const Strings& left_out() const { return left_out_; }

    // As [sandbox.read_only].
    [[nodiscard]] json::Value table() const;

private:
    [[nodiscard]] bool is_secret(const fs::path& real) const;
    [[nodiscard]] bool can_show_whole(const fs::path& folder) const;
    void bring_within(const fs::path& path, const fs::path& name, std::set<fs::path> above);

    fs::path project_, home_;
    std::map<fs::path, fs::path> sources_;  // By their place in the sandbox.
    std::vector<fs::path> kept_back_;
    Strings left_out_;
};

}  // namespace cordon::inspector::start
