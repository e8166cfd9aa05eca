// Finds the code outside /usr that a program needs: its environment, its packages, what its wrapper starts.
// It runs nothing, and names no folder that is likely to hold data or secrets.
#pragma once

#include "inspector/config/table.hpp"

namespace cordon::inspector {

class Needs {
public:
    // `start` is where the server starts, and so where its relative paths do.
    explicit Needs(fs::path start) : start_(std::move(start)) {}

    void add_program(const fs::path& program);
    void add_script(const fs::path& script);
    // A Python module that lies in the starting folder. Gives its file or package; nothing if it is not
    // there.
    fs::path add_module(std::string_view name);
    // Whatever programs and scripts the text names. `home` is the folder of the file that holds it.
    void add_shell_text(std::string_view text, const fs::path& home);
    void add(const fs::path& path);

    // None lies within another.
    [[nodiscard]] const std::vector<fs::path>& paths() const { return paths_; }
    // Whether something that was found would be missed from another folder.
    [[nodiscard]] bool uses_start() const { return uses_start_; }

private:
    bool is_new(const fs::path& file);
    void add_installation(const fs::path& program);
    void add_editable_installs(const fs::path& environment);
    void add_neighbours(const fs::path& folder, std::string_view extensions);

    fs::path start_;
    std::vector<fs::path> paths_;
    std::vector<fs::path> visited_;
    bool uses_start_ = false;
};

// The venv, conda environment or other installation whose bin folder holds `program`; or nothing.
[[nodiscard]] fs::path installation_of(const fs::path& program);
// The conda environment of that name, in the places where conda, mamba and micromamba keep them; or nothing.
[[nodiscard]] fs::path find_conda_environment(const std::string& name, const fs::path& launcher);

// The file or top package in `folder` that `python -m name` would run; or nothing.
[[nodiscard]] fs::path find_module(const fs::path& folder, std::string_view name);

[[nodiscard]] bool is_script_name(const fs::path& path);
[[nodiscard]] bool is_system_path(const fs::path& path);

}  // namespace cordon::inspector
