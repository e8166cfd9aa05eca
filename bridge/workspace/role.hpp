// What the workspace's roles have in common: their arguments, and their confinement.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/sys/landlock.hpp"

namespace cordon::workspace {

// Each argument is "key=value", and comes from the inspector.
class Arguments {
public:
    explicit Arguments(std::span<char* const> words) : words_(words.begin(), words.end()) {}

    [[nodiscard]] std::vector<std::string> all(std::string_view key) const;
    [[nodiscard]] std::string one(std::string_view key) const;  // Empty if there is none.
    [[nodiscard]] bool has(std::string_view key) const { return !all(key).empty(); }

private:
    std::vector<std::string> words_;
};

// The files that a role and its children can reach. A path that does not exist is passed over.
class Reach {
public:
    // What it takes to run the git at `program`.
    Reach& git(const std::string& program);
    Reach& read(const std::string& path);
    Reach& write(const std::string& path);
    Reach& write(int folder);

    // A process may enforce several. Each can only narrow what the earlier ones left.
    void enforce() const;

private:
    void grant(int place, std::uint64_t rights);
    void grant(const std::string& path, std::uint64_t rights);

    Landlock rules_{Landlock::everything};
};

// Drops every capability for good, as the arguments' "uid" and "gid" if root started it. That uid may be 0,
// since new files in root's own project must be root's.
void become_owner(const Arguments& arguments);
// A file's mode, owner, times and extended attributes. Landlock does not see a change to them, so a role that
// may change them can do so on every file that it owns and can open, even if only for reading.
enum class Attributes : std::uint8_t { changeable, fixed };
// The filter, which git inherits: no socket, no signal, and no change to a file that the role cannot open.
void install_filter(Attributes attributes = Attributes::changeable);

int survey(const Arguments& arguments);
int read_locks(const Arguments& arguments);
int collect(const Arguments& arguments);
int restore_home(const Arguments& arguments);
// `verb` is diff, apply, undo or recover.
int act_on_work(std::string_view verb, const Arguments& arguments);

// Runs the role that `words` name, and gives its exit code.
int run_role(std::span<char* const> words);

}  // namespace cordon::workspace
