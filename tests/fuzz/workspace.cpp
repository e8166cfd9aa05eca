// The collector's patch turns one tree into the other. No stored file, whatever its bytes, makes `apply`
// change anything outside its folder or in .git, or stop half way.
#include <algorithm>
#include <array>

#include "bridge/applier/apply.hpp"
#include "bridge/collector/changes.hpp"
#include "bridge/collector/home.hpp"
#include "bridge/git/index.hpp"
#include "common/files/patch.hpp"
#include "tests/fuzz/scratch.hpp"

namespace cordon::fuzz {
namespace {

using namespace std::string_literals;
using collection::Applied;

Applied apply_anywhere(int folder, std::string_view text) {
    const applier::Protection none(folder, {}, Patterns::parse("*"));
    return applier::apply_patch(folder, text, none).outcome;
}

// Each file is a byte of choices, a path and a content.
void fill_trees(Choices choices, int before, int after) {
    constexpr std::array<mode_t, 4> modes{0644, 0644, 0755, S_IFLNK};
    while (!choices.rest.empty()) {
        const std::uint8_t choice = choices.byte();
        const std::string_view path = choices.part();
        std::string content(choices.part());
        if ((choice & 16) != 0) content.push_back('\0');
        const bool kept_back = std::ranges::any_of(split_at(path, '/'), [](std::string_view name) {
            return patch::is_reserved(name) || name == ".gitignore";
        });
        if (!is_plain_path(path) || kept_back) continue;
        if ((choice & 1) != 0) put_file(before, path, content, modes.at(choice >> 2 & 3));
        if ((choice & 2) != 0) put_file(after, path, content, modes.at(choice >> 2 & 3));
    }
}

std::string patch_between(int before, int after) {
    // With the whole of `after` as the upper layer, every path is examined.
    const collector::Trees trees{
        .project = before, .workspace = after, .upper = after, .times = {INT64_MAX, 0}};
    collector::Rules rules(before, {before, ".git", ".git"}, {});
    collector::Omissions omissions;
    std::string text = collector::make_patch(trees, collector::survey(trees, rules, omissions), omissions);
    HOLDS(omissions.left_out == 0);
    return text;
}

void check_collector(std::string_view input) {
    const Scratch scratch;
    const Fd before = scratch.folder("before");
    const Fd after = scratch.folder("after");
    fill_trees({input}, before.get(), after.get());
    HOLDS(apply_anywhere(before.get(), patch_between(before.get(), after.get())) == Applied::all);
    HOLDS(contents_of(before.get()) == contents_of(after.get()));

    collector::Omissions omissions;
    const Fd home = scratch.folder("home");
    HOLDS(applier::unpack_home(home.get(), collector::pack_home(after.get(), omissions)).outcome ==
          Applied::all);
    HOLDS(contents_of(home.get()) == contents_of(after.get()));

    // The project's ignore rules and index may be a stranger's too.
    std::ignore = Patterns::parse(input).covers("some/path", false);
    std::ignore = git::tracked_paths(input);
}

const std::string old_files =
    "\1text\0one\ntwo\nthree\n\0\1dir/gone\0x\0\15link\0../outside\0\21binary\0a\0"s;
const std::string new_files = "\12text\0one\n2\nthree\0\2dir\0x\0\2link/odd \t\xff\0\0\22binary\0b\0"s;

Seeds collector_seeds() {
    return {old_files + new_files, "\3same\0a\0\16new\0same\0"s, "a/**/b\n!*.[ch]\n",
            "DIRC\0\0\0\4\0\0\0\1"s + std::string(63, '\0') + "name\0"s};
}

void check_apply(std::string_view input) {
    const Scratch scratch;
    const Fd outside = scratch.folder("outside");
    const Fd project = scratch.folder("project");
    const Fd git = scratch.folder("project/.git");
    fill_trees({old_files}, project.get(), -1);
    const Contents original = contents_of(project.get());
    const Applied outcome = apply_anywhere(project.get(), input);
    HOLDS(outcome != Applied::half_done);
    HOLDS(outcome == Applied::all || contents_of(project.get()) == original);
    HOLDS(list_beneath(git.get(), "")->empty() && !stat_beneath(project.get(), patch::staging_folder));

    std::ignore = applier::unpack_home(project.get(), input);
    HOLDS(list_beneath(outside.get(), "")->empty());
    HOLDS(list_beneath(scratch.folder(".").get(), "")->size() == 2);
}

Seeds apply_seeds() {
    const Scratch scratch;
    const Fd before = scratch.folder("before");
    const Fd after = scratch.folder("after");
    fill_trees({old_files + new_files}, before.get(), after.get());
    collector::Omissions omissions;
    return {patch_between(before.get(), after.get()), collector::pack_home(after.get(), omissions)};
}

const Target collector_target("collector", check_collector, collector_seeds);
const Target apply_target("apply", check_apply, apply_seeds);

}  // namespace
}  // namespace cordon::fuzz
