// The files that a user writes, or that the user's other programs do. Each is read, or refused by its name.
#include <algorithm>
#include <cstdlib>
#include <string>
#include <tuple>

#include "bridge/workspace/files.hpp"
#include "common/text/failure.hpp"
#include "inspector/tools/json_file.hpp"
#include "inspector/tools/profile/profile.hpp"
#include "inspector/tools/start/additions.hpp"
#include "inspector/tools/start/credential_looks.hpp"
#include "inspector/tools/start/imports.hpp"
#include "inspector/tools/start/registries.hpp"
#include "tests/fuzz/scratch.hpp"

namespace cordon::fuzz {
namespace {

namespace profile = inspector::profile;
namespace start = inspector::start;

// The user's folder of settings, with one file in it.
struct Settings {
    Settings(const char* name, std::string_view text) : file(scratch.path() / name) {
        workspace::write_file(scratch.folder(".").get(), name, text);
        ::setenv("XDG_CONFIG_HOME", scratch.path().c_str(), 1);
    }
    void check_names_file(const Failure& failure) const {
        HOLDS(failure.ending == Ending::bad_configuration && failure.message.starts_with(file));
    }

    Scratch scratch;
    std::string file;
};

// What `cordon start` writes of a tree reads back as that tree, so no text of the user's becomes a key.
void check_written_back(const json::Value& tree) {
    const std::string text = profile::to_toml(tree);
    const json::Value again = profile::tree_of(inspector::Table::parse(text, "written"));
    json::Value both = tree;
    profile::merge(both, again);
    HOLDS(json::dump(both) == json::dump(tree) && json::dump(again).size() == json::dump(tree).size());
}

void check_profile(std::string_view input) {
    const Settings settings("cordon/agents/own.toml", input);
    try {
        const profile::Profile own = profile::load_profile("own");
        HOLDS(!own.text("program").empty());
        for (const char* key : {"bring", "imports"}) {
            for (const std::filesystem::path path : own.texts(key))
                HOLDS(path.is_relative() && std::ranges::count(path, "..") == 0);
        }
        profile::Variables variables;
        variables.set("A", {"${A}"});
        std::ignore = variables.fill_tree(own.tree);
    } catch (const Failure& failure) {
        settings.check_names_file(failure);
    }
}

Seeds profile_seeds() {
    return {
        "program = 'a'\nbring = ['.a/*']\nimports = ['.a/b.md']\nenv.B = '${A:-${C}}'\nplaces.'.a' = "
        "'${A}'\n",
        "program = 'a'\n[[settings]]\nfile = '.a.json'\nkeep = ['b.c']\nread.A = 'd'\nafter.e = [1]\n"};
}

void check_start_file(std::string_view input) {
    const Settings settings("cordon/start.toml", input);
    try {
        check_written_back(start::Additions("").tree());
    } catch (const Failure& failure) {
        settings.check_names_file(failure);
    }
}

Seeds start_file_seeds() {
    return {
        "[workspace]\nexclude = ['a']\n[sandbox.read_only]\n'/a' = '~/b'\n[agent.files]\na = \"b\\n'c'\"\n",
        "[models.m]\nkey_command = ['./a', 'b']\n[servers.s]\ncommand = ['s']\nenv.K = { file = 'k' }\nn = "
        "1.5\n"};
}

// Comments and trailing commas are all that is added to JSON, and nothing that looks like a secret is left.
void check_agent_settings(std::string_view input) {
    const std::string blanked = inspector::blank_comments(std::string(input));
    HOLDS(blanked.size() == input.size() && (!json::parse(input) || blanked == input));
    const Settings settings("settings.json", input);
    try {
        json::Value tree = inspector::read_json_file(settings.file);
        bool removed = false, again = false;
        if (start::remove_credentials(tree, removed)) HOLDS(start::remove_credentials(tree, again) && !again);
    } catch (const Failure& failure) {
        settings.check_names_file(failure);
    }
    const profile::Variables flat = start::read_flat_settings(settings.file);
    for (const auto& [name, known] : flat.all()) HOLDS(input.contains(name) && !name.contains('\n'));
    for (const std::string& path : start::imports_in(std::string(input)))
        HOLDS(!path.empty() && !path.contains('\n'));
}

Seeds agent_settings_seeds() {
    return {
        "\xef\xbb\xbf{/* a */\"hooks\":[\"curl -u a:b\",\"ls\",],// "
        "b\n\"token\":\"abcdefg\",\"deny\":[\"\\\"\"]}",
        "//a.invalid/:_authToken=${A}\r\nindex-url: 'b'\n; c\n", "@a.md, @~/b\\ c.md#d\n```\n@e\n```\n"};
}

const Target profile_target("profile", check_profile, profile_seeds);
const Target start_file_target("start_file", check_start_file, start_file_seeds);
const Target agent_settings_target("agent_settings", check_agent_settings, agent_settings_seeds);

}  // namespace
}  // namespace cordon::fuzz
