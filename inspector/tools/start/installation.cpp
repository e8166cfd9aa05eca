#include "inspector/tools/start/installation.hpp"

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/tools/init/needs.hpp"
#include "inspector/tools/profile/variables.hpp"
#include "inspector/tools/start/credential_looks.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

constexpr std::size_t max_script = 64 << 10;
constexpr int max_wrappers = 8;

bool is_program(const fs::path& path) {
    std::error_code absent;
    return fs::is_regular_file(path, absent) && (::access(path.c_str(), X_OK) == 0 || is_script_name(path));
}

// The first on PATH that is not `wrapper` itself. Empty if there is none.
fs::path find_on_path(const std::string& name, const fs::path& wrapper = {}) {
    const std::string search_path = environment_value("PATH");
    for (const std::string_view folder : proc::split(search_path, ":")) {
        std::error_code absent;
        fs::path found = find_program(name, folder);
        if (!found.empty() && !fs::equivalent(found, wrapper, absent)) return found;
    }
    return {};
}

// The folder that a program needs beside itself, or else the program.
fs::path package_of(const fs::path& program) {
    // npm puts a package's dependencies inside it or beside it.
    fs::path folder;
    for (const fs::path& part : program) {
        folder /= part;
        if (part == "node_modules") return folder;
    }
    // An installer that unpacks helpers around the program leaves a list of them.
    for (const fs::path& around : {program.parent_path(), program.parent_path().parent_path()}) {
        if (!matches(around, program.filename().string() + "*-package.json").empty()) return around;
    }
    return program;
}

// Of the versions that a manager has installed, the one that the user's defaults name, or else the newest.
fs::path behind_shim(const fs::path& shim, const fs::path& home) {
    const fs::path root = shim.parent_path().parent_path();
    if (shim.parent_path().filename() != "shims" && matches(root, "bin/volta-shim").empty()) return {};
    const std::string defaults = environment_value("NODENV_VERSION") + ' ' +
                                 start_of(root / "version", max_script) + ' ' +
                                 start_of(home / ".tool-versions", max_script);
    const auto chosen = proc::split(defaults, " \t\r\n");
    std::vector<fs::path> found;
    for (const std::string folder :
         {"versions/*/bin/", "installs/*/*/bin/", "installs/*/*/.npm/bin/", "installs/*/*/",
          "tools/image/packages/*/bin/", "tools/image/packages/*/*/bin/"})
        std::ranges::copy_if(matches(root, folder + shim.filename().string()), std::back_inserter(found),
                             is_program);
    if (found.empty()) return {};
    return std::ranges::max(found, {}, [&chosen](const fs::path& program) {
        const std::string version = program.parent_path().parent_path().filename();
        return std::pair(std::ranges::count(chosen, version) != 0, fs::last_write_time(program));
    });
}

// No shell is run, so this goes by looks.
class Wrapper {
public:
    Wrapper(fs::path file, std::string_view text) : file_(std::move(file)) {
        for (const std::string_view line : proc::split(text, "\r\n")) read_line(line);
    }

    std::vector<fs::path> named;   // The programs and scripts.
    fs::path target;               // The one that it hands its arguments to.
    bool needs_the_host = false;   // It reads files, or follows paths, that the sandbox lacks.
    std::string provider_address;  // A variable that it sets, by which data would go elsewhere.

private:
    void read_line(std::string_view line) {
        const auto words = proc::split(line, " \t\"'`;&|()");
        if (words.empty() || words[0].starts_with('#')) return;
        needs_the_host = needs_the_host || line.contains("HOME") || line.contains("~/");
        const std::size_t known = named.size();
        // A path in quotes may hold spaces.
        for (const std::string_view phrase : proc::split(line, "\"'")) {
            if (phrase.contains(' ') && !phrase.starts_with(' ')) read_path(phrase);
        }
        for (std::size_t i = 0; i < words.size(); ++i) read_word(words[i], i > 0 ? words[i - 1] : "");
        if (named.size() > known && (line.contains("$@") || line.contains("$*") || target.empty()))
            target = named.back();
    }

    void read_word(std::string_view word, std::string_view previous) {
        if (word == "source" || word == ".") needs_the_host = true;
        if (const std::size_t equals = word.find('='); equals != word.npos) {
            if (word.substr(0, equals).ends_with("BASE_URL")) provider_address = word.substr(0, equals);
            word.remove_prefix(equals + 1);
        }
        if (word.contains('/')) return read_path(word);
        if (previous != "exec" && word != file_.filename()) return;
        const fs::path program = find_on_path(std::string(word), file_);
        if (program.empty() || is_system_path(fs::canonical(program))) return;
        named.push_back(program);
        needs_the_host = true;
    }

    // What follows "$DIR" or "$(dirname "$0")" is tried from the script's own folder.
    void read_path(std::string_view word) {
        if (!word.contains('/')) return;
        const bool from_variable = word.starts_with('$') || word.starts_with('~');
        const fs::path rest = from_variable ? word.substr(word.find('/')) : word;
        const fs::path home = environment_value("HOME");
        const bool from_home = word.starts_with('~') || word.substr(0, word.find('/')).contains("HOME");
        const fs::path base = from_home ? home : file_.parent_path();
        for (const fs::path& guess : {from_variable ? fs::path() : rest, base / rest.relative_path()}) {
            const fs::path path = guess.lexically_normal();
            if (!path.is_absolute() || !is_program(path) || path == file_) continue;
            needs_the_host = needs_the_host || (!is_system_path(path) && fs::canonical(path) != path);
            named.push_back(path);
            return;
        }
    }

    fs::path file_;
};

class Finder {
public:
    Finder(Views& views, Toolchains& toolchains) : views_(views), toolchains_(toolchains) {}

    fs::path show(const fs::path& program, int depth = 0) {
        if (depth > max_wrappers)
            reject("{} leads through too many wrappers; put the real program first on PATH",
                   program.string());
        if (const fs::path installed = behind_shim(program, views_.home()); !installed.empty()) {
            // A shim would have put the Node that it was installed with first.
            toolchains_.add(installed.parent_path());
            return show(installed, depth + 1);
        }
        fs::path real = fs::canonical(program);
        const fs::path package = package_of(real);
        const std::string text = start_of(real, max_script);
        const std::string_view first_line =
            text.starts_with("#!") ? std::string_view(text).substr(2, text.find('\n') - 2) : "";
        const auto interpreter = proc::split(first_line, " \t\r");
        const auto is_shell = [](const fs::path& word) {
            return proc::lists("sh,bash,dash,zsh,ksh", word.filename().string());
        };
        if (std::ranges::any_of(interpreter, is_shell) && package == real && !is_system_path(real))
            return show_wrapper(real, text, depth);
        if (!interpreter.empty()) show_interpreter(real, interpreter);
        views_.show(package);
        return real;
    }

private:
    void show_interpreter(const fs::path& script, const std::vector<std::string_view>& words) {
        const bool on_path = fs::path(words[0]).filename() == "env" && words.size() > 1;
        const std::string name(
            on_path ? *std::ranges::find_if(words.begin() + 1, words.end() - 1,
                                            [](std::string_view word) { return !word.starts_with('-'); })
                    : words[0]);
        const fs::path interpreter = on_path ? find_on_path(name) : fs::path(name);
        if (!is_program(interpreter))
            reject("{0} needs `{1}`, and there is no `{1}` on PATH; install it", script.string(), name);
        const fs::path real = fs::canonical(interpreter);
        if (!toolchains_.show(interpreter.parent_path())) views_.show(interpreter);
        if (!toolchains_.show(real.parent_path())) views_.show(real);
        if (on_path && real.filename() == name && !is_system_path(real)) toolchains_.need(real.parent_path());
    }

    fs::path show_wrapper(const fs::path& file, const std::string& text, int depth) {
        const Wrapper wrapper(file, text);
        if (!wrapper.provider_address.empty() && environment_value(wrapper.provider_address).empty()) {
            reject("{} sets {}, which Cordon must know before the agent starts; export it in your shell",
                   file.string(), wrapper.provider_address);
        }
        const bool holds_secret = looks_like_credential(text);
        const bool hands_over =
            !wrapper.target.empty() && (text.contains("$@") || text.contains("$*")) &&
            (!is_system_path(wrapper.target) || wrapper.target.filename() == file.filename());
        if (hands_over && (holds_secret || wrapper.needs_the_host || !wrapper.provider_address.empty())) {
            views_.leave_out("what the wrapper " + views_.short_name(file) + " sets");
            return show(wrapper.target, depth + 1);
        }
        if (holds_secret && depth == 0)
            reject(
                "{} seems to hold a secret, and what it starts is unknown; put the real program first on "
                "PATH",
                file.string());
        if (holds_secret) {
            views_.leave_out_file(file);
            return file;
        }
        views_.show(file);
        for (const fs::path& program : wrapper.named) {
            if (hands_over && !is_system_path(program) && show(program, depth + 1) != program &&
                program == wrapper.target)
                return show(program, depth + 1);
        }
        return file;
    }

    Views& views_;
    Toolchains& toolchains_;
};

}  // namespace

fs::path show_installation(const profile::Profile& agent, Views& views, Toolchains& toolchains) {
    const std::string name = agent.text("program");
    const fs::path program = name.starts_with('/') ? fs::path(name) : find_on_path(name);
    if (!is_program(program)) {
        reject("there is no `{}` on PATH; install it{}", name,
               agent["package"].is_string() ? " with: npm install -g " + agent.text("package") : "");
    }
    return Finder(views, toolchains).show(program);
}

}  // namespace cordon::inspector::start
