#include "common/files/patch.hpp"

#include <doctest/doctest.h>

#include "common/files/archive.hpp"
#include "common/files/patterns.hpp"

using namespace cordon;

namespace {

std::string edit_of(const std::string& path, std::string_view hunks) {
    const patch::Change change{.path = path,
                               .before = {patch::Mode::file, std::string(40, '1')},
                               .after = {patch::Mode::file, std::string(40, '2')},
                               .encoding = patch::Encoding::hunks};
    return patch::header(change) + std::string(hunks);
}

constexpr std::string_view one_hunk = "@@ -1,1 +1,1 @@\n-a\n+b\n";

}  // namespace

TEST_CASE("a patch gives back any name") {
    for (const std::string path : {"a", "a b/c d", " a ", "\"", "a\tb\nc\\", "\xff\x01", "a b/a"}) {
        const std::string text = edit_of(path, one_hunk);
        const auto changes = patch::parse(text);
        REQUIRE(changes);
        CHECK(changes->at(0).path == path);
        CHECK(changes->at(0).body == one_hunk);
    }
}

TEST_CASE("a patch hides no second file from its reader") {
    const std::string hidden = "--- a/other\n+++ b/other\n" + std::string(one_hunk);
    CHECK(!patch::parse(edit_of("a", one_hunk) + hidden));
    CHECK(!patch::parse(hidden + edit_of("a", one_hunk)));
    CHECK(!patch::parse(edit_of("a", "@@ -1,2 +1,2 @@\n" + hidden)));
    CHECK(!patch::parse(edit_of("a", "@@ -1,0 +1,0 @@\n")));
    CHECK(!patch::parse(edit_of("a", one_hunk) + edit_of("a", one_hunk)));
    std::string renamed = edit_of("a", one_hunk);
    renamed.replace(renamed.find("+++ b/a"), 7, "+++ b/b");
    CHECK(!patch::parse(renamed));
    // These lines are a hunk's content, to git too.
    CHECK(patch::parse(edit_of("a", "@@ -1,1 +1,1 @@\n--- a/other\n+++ b/other\n")));
}

TEST_CASE("an archive holds only plain paths, folders, files and links") {
    const auto packed = [](std::uint64_t mode, std::string_view path) {
        std::string bytes;
        archive::append(bytes, {mode, 0, path, "content"});
        return bytes;
    };
    CHECK(archive::parse(packed(0100644, "a/b")));
    for (const char* path : {"", "/a", "../a", "a/../b", "a//b", "a/"})
        CHECK(!archive::parse(packed(0100644, path)));
    for (const std::uint64_t mode : {0104755, 0020644, 0010644}) CHECK(!archive::parse(packed(mode, "a")));
}

TEST_CASE("patterns mean what they mean in .gitignore") {
    const auto takes = [](std::string_view list, std::string_view path) {
        const Patterns patterns = Patterns::parse(list);
        const bool taken = patterns.covers(path, false);
        if (taken) CHECK(patterns.reaches_into(""));
        return taken;
    };
    CHECK(takes("*.o", "a/b.o"));
    CHECK(takes("a", "x/a/b"));
    CHECK(!takes("/a", "x/a"));
    CHECK(!takes("a/", "a"));
    CHECK(!takes("a/*.c", "a/b/c.c"));
    CHECK(takes("**/a/b", "a/b"));
    CHECK(takes("a/**/b", "a/x/y/b"));
    CHECK(takes("a/**", "a/b"));
    CHECK(!takes("a/**", "a"));
    CHECK(!takes("*.o\n!keep.o", "keep.o"));
    CHECK(takes("a/\n!a/b", "a/b"));
    CHECK(!takes("#a", "#a"));
    CHECK(takes("\\#a", "#a"));
    CHECK(takes("a\\ ", "a "));
    CHECK(!takes("config", ".git/config"));
    CHECK(takes(".git/config", ".git/config"));
    CHECK(!Patterns::parse("/keys/\n/a/b").reaches_into("src"));
    CHECK(Patterns::parse("/keys/\n/a/b").reaches_into("a"));
}
