// Files as git objects, byte for byte, in a repository of ours. There git compares and merges them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "bridge/workspace/baseline.hpp"

namespace cordon::workspace {

// A path's state, as git records it.
struct Version {
    enum class Mode : std::uint32_t { absent = 0, file = 0100644, executable = 0100755, link = 0120000 };
    Mode mode = Mode::absent;
    std::string id;

    [[nodiscard]] bool exists() const { return mode != Mode::absent; }
    [[nodiscard]] std::string mode_digits() const;  // In octal.
    [[nodiscard]] static Version from(std::string_view mode_digits, std::string_view id);

    bool operator==(const Version&) const = default;
};

using Paths = std::set<std::string>;
using Versions = std::map<std::string, Version>;

// A path and its version, from a line of `ls-files --stage` or `ls-tree`, whose ids are in columns 1 and 2.
[[nodiscard]] std::pair<std::string, Version> parse_listed(std::string_view line, std::size_t id_column);

struct Merge {
    Versions result;
    Paths conflicts;  // For these the result has markers, or one side's version.
};

class Blobs {
public:
    // `earlier` is a folder of objects that are known already. It need not exist.
    Blobs(const Places& places, const std::string& earlier);

    // Stores each path below `folder` in `root` as an object, and gives its version. What is neither a file
    // nor a link is absent.
    [[nodiscard]] Versions take(int root, std::string_view folder, const Paths& paths) const;
    [[nodiscard]] Version take_text(std::string_view text) const;
    void copy_to(const Version& version, int file) const;
    [[nodiscard]] std::string text_of(const Version& version) const;
    [[nodiscard]] std::string start_of(const Version& version) const;  // Enough to tell its line ends.

    [[nodiscard]] std::string tree_of(const Versions& versions) const;
    [[nodiscard]] Versions versions_in(const std::string& tree) const;
    // All three have the same paths, and so has the result, but for a file that `theirs` moved.
    [[nodiscard]] Merge merge(const Versions& base, const Versions& ours, const Versions& theirs) const;

    [[nodiscard]] const Git& git() const { return git_; }

private:
    void read(const Version& version, const std::function<void(std::string_view)>& take_bytes) const;

    Git git_;
    // `git cat-file`, started by the first read. It ends when `requests_` closes, so that member is declared
    // later, to be destroyed first.
    mutable std::unique_ptr<Job> reader_;
    mutable Fd requests_;
    mutable std::unique_ptr<FILE, int (*)(FILE*)> replies_{nullptr, std::fclose};
};

}  // namespace cordon::workspace
