// What git prints of a repository, in which the project or the agent chose the names and the values.
#include <algorithm>
#include <stdexcept>

#include "bridge/workspace/commits.hpp"
#include "bridge/workspace/files.hpp"
#include "bridge/workspace/surveyor/settings.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

// A path reads back as itself and cannot forge a version. Any other line is read or refused.
void check_git_files(std::string_view input) {
    const std::string path(Choices{input}.part());
    const std::pair expected(path, workspace::Version{workspace::Version::Mode::executable, "0a"});
    HOLDS(workspace::parse_listed("100755 0a 0\t" + path, 1) == expected);
    HOLDS(workspace::parse_listed("100755 blob 0a\t" + path, 2) == expected);
    try {
        const workspace::Version version = workspace::parse_listed(input, 2).second;
        HOLDS(version.id.find_first_of(" \t") == std::string::npos);
    } catch (const workspace::Trouble& trouble) {
        HOLDS(!trouble.message.empty());
    } catch (const std::out_of_range&) {
        return;  // A role reports this as damage too.
    }
}

// The input is names of refs. None is an error, and each that is taken has a name that leads back to it.
void check_git_refs(std::string_view input) {
    std::string listing;
    for (const std::string_view name : split_at(input, '\n')) {
        if (is_plain_path(name) && !name.contains(' ')) listing.append(name).append(" 0a\n");
    }
    for (const auto& [ref, id] : workspace::parse_refs(listing)) {
        const std::optional<workspace::Tip> tip = workspace::tip_of(ref, id);
        HOLDS(id == "0a" && (tip || !ref.starts_with("refs/heads/")));
        if (tip) HOLDS(is_plain_path(tip->name) && "refs/" + join_path(tip->kind, tip->name) == ref);
    }
}

// The input is a subsection and a value. Neither can add a line to the agent's settings, and a login that
// follows the value is dropped. Then the input is a whole listing.
void check_git_settings(std::string_view input) {
    Choices choices{input};
    const std::string subsection(choices.part()), value(choices.part());
    if (!subsection.contains('\n') && !input.contains("swordfish")) {
        const workspace::Settings settings(
            as_part("global") + as_part("file:/a") +
                as_part("remote." + subsection + ".url\n" + value + " https://me:swordfish@git.invalid"),
            "");
        const std::string text = settings.for_agents_repository();
        const std::string bare = workspace::Settings("", "").for_agents_repository();
        HOLDS(!text.contains("swordfish"));
        HOLDS(text == bare || std::ranges::count(text, '\n') == std::ranges::count(bare, '\n') + 2);
    }
    const workspace::Settings listed(input, "");
    HOLDS(listed["credential.helper"].empty() && listed["http.extraheader"].empty());
    std::ignore = listed.for_agents_repository() + listed.formats() + listed.for_comparing();
}

Seeds git_settings_seeds() {
    const std::string origin = as_part("global") + as_part("file:/a/b");
    return {as_part("a\"]\\") + "b\"\n[core]\\",
            origin + as_part("credential.helper\n!a ~/b") + origin + as_part("http.extraheader\na"),
            origin + as_part("include.path\n~/c") + origin + as_part("core.filemode") + origin +
                as_part("url.https://a:b@c.insteadof\nd")};
}

const Target git_files_target("git_files", check_git_files, [] { return Seeds{"120000 blob 0b\ta\tb c\n"}; });
const Target git_refs_target("git_refs", check_git_refs, [] {
    return Seeds{"refs/heads/a/b\nrefs/tags/c\nrefs/notes/d\nrefs/stash\nrefs/remotes/e/f\nrefs/g\n"};
});
const Target git_settings_target("git_settings", check_git_settings, git_settings_seeds);

}  // namespace
}  // namespace cordon::fuzz
