#include "inspector/tools/init/needs.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/sys/fd.hpp"
#include "inspector/config/config.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_wrapper = 64 << 10;
constexpr std::size_t max_files_followed = 256;
constexpr std::size_t max_folder_entries = 10'000;

bool is_file(const fs::path& path) {
    std::error_code absent;
    return fs::is_regular_file(path, absent);
}

bool is_folder(const fs::path& path) {
    std::error_code absent;
    return fs::is_directory(path, absent);
}

// Empty for a file that is large, unreadable or no plain file.
std::string small_text(const fs::path& path) {
    return is_file(path) ? read_file(AT_FDCWD, path, max_wrapper).value_or("") : "";
}

std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator();
         each.increment(error)) {
        if (entries.size() == max_folder_entries) break;
        entries.push_back(each->path());
    }
    std::ranges::sort(entries);
    return entries;
}

// Node looks for packages in every node_modules above a file, so the outermost one is needed.
fs::path outermost_node_modules(const fs::path& file) {
    fs::path above;
    for (const fs::path& part : file) {
        above /= part;
        if (part == "node_modules") return above;
    }
    return {};
}

fs::path folder_with(const char* name, const fs::path& file) {
    for (fs::path folder = file.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
        if (is_file(folder / name)) return folder;
    }
    return {};
}

fs::path variable_path(const char* name) {
    return environment_value(name);
}

}  // namespace

bool is_script_name(const fs::path& path) {
    return proc::lists(".py,.js,.mjs,.cjs,.ts,.rb,.sh,.jar", path.extension().string());
}

bool is_system_path(const fs::path& path) {
    const Words system{"/usr", "/bin", "/sbin", "/lib", "/lib64"};
    return std::ranges::any_of(system, [&path](std::string_view folder) { return is_within(path, folder); });
}

fs::path installation_of(const fs::path& program) {
    fs::path prefix = program.parent_path().parent_path();
    if (program.parent_path().filename() != "bin" || !prefix.has_relative_path()) return {};
    if (is_file(prefix / "pyvenv.cfg") || is_folder(prefix / "conda-meta")) return prefix;
    // ~/.local has bin and lib too, so the marks are those of a runtime's own folder: Node, Java, Python.
    if (is_file(prefix / "include/node/node.h") || is_file(prefix / "lib/modules")) return prefix;
    const auto holds_python = [](const fs::path& folder) { return is_file(folder / "os.py"); };
    return std::ranges::any_of(entries_of(prefix / "lib"), holds_python) ? prefix : fs::path();
}

fs::path find_conda_environment(const std::string& name, const fs::path& launcher) {
    const fs::path home = variable_path("HOME");
    std::vector<fs::path> places;
    for (const fs::path& root : {launcher.parent_path().parent_path(), variable_path("MAMBA_ROOT_PREFIX"),
                                 home / ".conda", home / "micromamba", home / ".local/share/mamba"}) {
        places.push_back(name == "base" ? root : root / "envs" / name);
    }
    const std::string registry = small_text(home / ".conda/environments.txt");
    for (const fs::path known : proc::split(registry, "\r\n")) {
        if (known.filename() == name) places.push_back(known);
    }
    const auto found = std::ranges::find_if(
        places, [](const fs::path& place) { return place.is_absolute() && is_folder(place / "conda-meta"); });
    return found != places.end() ? *found : fs::path();
}

void Needs::add(const fs::path& path) {
    const auto covers = [&path](const fs::path& known) { return is_within(path, known); };
    if (path.empty() || is_system_path(path) || std::ranges::any_of(paths_, covers)) return;
    std::erase_if(paths_, [&path](const fs::path& known) { return is_within(known, path); });
    paths_.push_back(path);
}

// Wrappers and links can lead in a circle.
bool Needs::is_new(const fs::path& file) {
    if (visited_.size() == max_files_followed || std::ranges::count(visited_, file) != 0) return false;
    visited_.push_back(file);
    return is_file(file);
}

void Needs::add_program(const fs::path& program) {
    if (!is_new(program)) return;
    add_installation(program);
    std::error_code no_link;
    const fs::path target = fs::read_symlink(program, no_link);
    if (!no_link) return add_program((program.parent_path() / target).lexically_normal());
    if (is_system_path(program)) return;

    const std::string text = small_text(program);
    if (!text.starts_with("#!")) return;
    const std::string_view shebang = std::string_view(text).substr(0, text.find('\n'));
    const auto words = proc::split(shebang.substr(2), " \t\r");
    const auto is_shell = [](const fs::path& word) {
        return proc::lists("sh,bash,dash,zsh", word.filename().string());
    };
    add_shell_text(std::ranges::any_of(words, is_shell) ? text.substr(2) : shebang.substr(2),
                   program.parent_path());
}

void Needs::add_installation(const fs::path& program) {
    const fs::path installation = installation_of(program);
    const fs::path packages = outermost_node_modules(program);
    add(installation);
    add(packages.empty() ? program : packages);
    if (!is_file(installation / "pyvenv.cfg") || !is_new(installation / "pyvenv.cfg")) return;
    // A venv holds no interpreter of its own: its python is a link to one, or a copy that names its home.
    add_program(installation / "bin/python");
    const std::string settings = small_text(installation / "pyvenv.cfg");
    for (const std::string_view line : proc::split(settings, "\r\n")) {
        if (line.starts_with("home = ")) add(installation_of(fs::path(line.substr(7)) / "python"));
    }
    add_editable_installs(installation);
}

// `pip install -e` leaves the code where it is, and its place in a .pth file.
void Needs::add_editable_installs(const fs::path& environment) {
    for (const fs::path& python : entries_of(environment / "lib")) {
        for (const fs::path& file : entries_of(python / "site-packages")) {
            if (file.extension() != ".pth") continue;
            const std::string text = small_text(file);
            for (const std::string_view line : proc::split(text, "\r\n")) {
                if (line.starts_with('/')) add_neighbours(line, ".py");
            }
        }
    }
}

// The code in a folder, and not the folder, which may be a project's with its .env and its data.
void Needs::add_neighbours(const fs::path& folder, std::string_view extensions) {
    const bool python = extensions == ".py";
    for (const fs::path& entry : entries_of(folder)) {
        const bool is_code = is_file(entry) && proc::lists(extensions, entry.extension().string());
        if (is_code || (python && is_file(entry / "__init__.py"))) add(entry);
    }
}

void Needs::add_script(const fs::path& script) {
    if (script.extension() == ".sh") {
        if (is_new(script)) add_shell_text(small_text(script), script.parent_path());
        return add(script);
    }
    add_installation(script);
    if (script.extension() == ".py") return add_neighbours(script.parent_path(), ".py");

    constexpr std::string_view javascript = ".js,.mjs,.cjs,.ts";
    if (!proc::lists(javascript, script.extension().string())) return;
    const fs::path package = folder_with("package.json", script);
    if (package.empty()) return add_neighbours(script.parent_path(), javascript);
    add(package / "package.json");
    add_neighbours(package, javascript);
    for (const char* name : {"node_modules", "dist", "build", "lib", "src"}) {
        if (is_folder(package / name)) add(package / name);
    }
    add_neighbours(script.parent_path(), javascript);
}

fs::path find_module(const fs::path& folder, std::string_view name) {
    const std::string top(name.substr(0, name.find('.')));
    if (top.empty() || name.contains('/')) return {};
    fs::path package = folder / top;
    if (is_file(package / "__init__.py") || is_file(package / "__main__.py")) return package;
    if (is_file(folder / (top + ".py"))) return folder / (top + ".py");
    // A namespace package has no file of its own.
    std::string inner(name);
    std::ranges::replace(inner, '.', '/');
    return is_file(folder / (inner + ".py")) || is_file(folder / inner / "__main__.py") ? package
                                                                                        : fs::path();
}

fs::path Needs::add_module(std::string_view name) {
    fs::path place = find_module(start_, name);
    if (place.empty()) return {};
    uses_start_ = true;
    add(place);
    add_neighbours(start_, ".py");
    return place;
}

// No shell is run, so this goes by looks: every word that names a program or a script counts.
void Needs::add_shell_text(std::string_view text, const fs::path& home) {
    std::string_view previous;
    for (const std::string_view word : proc::split(text, " \t\r\n\"'`;&|()=")) {
        if (std::exchange(previous, word) == "-m") add_module(word);
        // What follows "$DIR" or "$(dirname "$0")" is tried from the script's own folder.
        const std::size_t slash = word.starts_with('$') ? word.find('/') : 0;
        if (slash == std::string_view::npos) continue;
        const std::string_view rest = word.substr(slash);
        const fs::path inside = fs::path(rest).relative_path();
        const bool from_home = word.starts_with("$HOME/") || word.starts_with("${HOME}/");
        if (from_home) continue;  // HOME is another folder in the sandbox.
        for (const fs::path& guess : {fs::path(rest), home / inside, start_ / inside}) {
            const fs::path path = guess.lexically_normal();
            if (!path.is_absolute() || !is_file(path)) continue;
            const bool is_program =
                path.parent_path().filename() == "bin" || path.parent_path().filename() == ".bin";
            if (!is_program && !is_script_name(path)) break;
            uses_start_ = uses_start_ || (!rest.starts_with('/') && is_within(path, start_));
            is_program ? add_program(path) : add_script(path);
            break;
        }
    }
}

}  // namespace cordon::inspector
