// cordon init
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/console.hpp"
#include "inspector/shell_word.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/init/import.hpp"
#include "inspector/tools/init/presets.hpp"
#include "inspector/tools/init/weaker.hpp"
#include "inspector/tools/profile/profile.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

using PresetFiles = std::map<std::string, std::string>;

std::vector<std::string> fit_to_host(std::string& toml, const Table& sandbox) {
    std::vector<std::string> notes;
    for (const WeakerOption& option : weaker_options()) {
        if (sandbox.has(option.key) || sandbox.text("runtime") == "docker") continue;
        if (!toml.contains("\n[sandbox]")) toml += "\n[sandbox]\n";
        toml.insert(toml.find('\n', toml.find("\n[sandbox]") + 1) + 1, option.toml());
        notes.push_back(fmt::format("Set {} = \"{}\". {}", option.key, option.value, option.why));
    }
    return notes;
}

// A sandbox's user must be able to read these, whatever the operator's umask is.
void write_new_files(const fs::path& folder, const PresetFiles& files,
                     const std::vector<std::string>& folders) {
    for (const auto& [name, text] : files) {
        if (fs::exists(fs::symlink_status(folder / name)))
            reject("{} exists, and init overwrites nothing; name another folder", (folder / name).string());
    }
    fs::create_directories(folder);
    ::umask(022);
    for (const std::string& name : folders) fs::create_directories(folder / name);
    for (const auto& [name, text] : files) {
        const fs::path path = folder / name;
        fs::create_directories(path.parent_path());
        const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             text.starts_with("#!") ? 0755 : 0644));
        if (!file || !write_all(file.get(), text))
            reject("cannot write {}: {}; name another folder", path.string(), last_error());
    }
}

void say_next_steps(const fs::path& folder, const PresetFiles& files, const Imported& imported,
                    bool has_servers) {
    const auto quoted = [&folder](const char* name) { return shell_word((folder / name).string()); };
    const std::string config = quoted("cordon.toml");
    // A preset's opening comment says what to install.
    say("\nFrom {}:", config);
    const std::string_view toml = files.at("cordon.toml");
    for (const std::string_view line : proc::split(toml.substr(0, toml.find("\n\n")), "\n")) {
        if (!line.starts_with("# ")) continue;
        std::string text(line.substr(2));
        // Its paths start at the file's folder, and the operator is elsewhere.
        if (text.contains(" ./")) text.replace(text.find(" ./") + 1, 1, shell_word(folder.string()));
        say("{}", text);
    }
    say("\nNext:");
    for (const std::string& command : imported.commands) say("  {}", command);
    if (has_servers) {
        say("  cordon pin {} --add-tools", config);
        say("  # Every added tool has the ceiling \"public\". Raise those that may see your data.");
    }
    say("  cordon check {}", config);
    say("  cordon run {} --input {}", config,
        files.contains("input.json") ? quoted("input.json") : "prompt.txt");
}

}  // namespace

int init_command(const Options& options) {
    const std::vector<std::string> profiles = profile::profile_names();
    Words names = preset_names();
    for (const std::string& name : profiles) {
        if (std::ranges::count(names, name) == 0) names.emplace_back(name);
    }
    if (std::ranges::count(names, options.preset) == 0)
        reject("unknown preset \"{}\"; {}", options.preset, suggest(options.preset, names));
    if (options.folder.empty()) reject("DIR is empty; name a folder, or \".\" for this one");
    const fs::path folder = options.folder;
    const std::string path = folder / "cordon.toml";

    PresetFiles files = preset_files(options.preset);
    std::string& toml = files.at("cordon.toml");
    const Table preset = Table::parse(toml, path);
    const std::vector<std::string> host_notes = fit_to_host(toml, preset.table("sandbox"));
    Imported imported;
    if (!options.from_mcp.empty())
        imported = import_mcp(options.from_mcp, folder, preset.table("servers").keys());
    toml += imported.toml;
    if (toml.size() > Table::max_file)
        reject("{}: it would not fit a configuration of 1 MiB; remove some servers", options.from_mcp);
    const bool has_servers =
        Table::parse(toml, path).table("servers").keys() != preset.table("servers").keys();
    // Where the operator will install the agent. Until then, `check` names the program that is missing.
    const Table views = preset.table("sandbox").table("read_only");
    for (const std::string& view : views.keys()) {
        if (views.text(view).starts_with("./") && !files.contains(views.text(view).substr(2)))
            imported.folders.push_back(views.text(view));
    }
    if (preset.has("workspace")) imported.folders.push_back(preset.table("workspace").text("path"));
    write_new_files(folder, files, imported.folders);

    for (const auto& [name, text] : files) say("Wrote {}", (folder / name).string());
    for (const std::string& note : host_notes) say("{}", note);
    for (const std::string& note : imported.notes) say("Server {}.", note);
    if (has_servers) say("Secrets in arguments are found by their looks: read the file before you share it.");
    say_next_steps(folder, files, imported, has_servers);
    return 0;
}

}  // namespace cordon::inspector
