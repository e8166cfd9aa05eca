// git's settings as the operator has them, less every credential.
#pragma once

#include <set>

#include "bridge/workspace/git.hpp"

namespace cordon::workspace {

class Settings {
public:
    // Reads the settings that hold where `git` works. A file outside `common_dir` is not the repository's
    // own.
    Settings(const Git& git, const std::string& common_dir);
    Settings(std::string_view listing, const std::string& common_dir);

    // The last value. Empty if there is none.
    [[nodiscard]] std::string operator[](std::string_view key) const;

    // Text for a config file. The agent's is one file, in the order in which git read them.
    [[nodiscard]] std::string for_agents_repository() const;
    [[nodiscard]] std::string for_agent_elsewhere() const;
    // What a repository of ours needs to read this one's data, and to compare its files as git does.
    [[nodiscard]] std::string formats() const;
    [[nodiscard]] std::string for_comparing() const;

    // The text of the operator's file for "ignore" or "attributes".
    [[nodiscard]] std::string operators_file(const std::string& name) const;

    // Whole paths, or from the top of the working tree. git reads the first as settings or hooks, and the
    // second are the words of the commands that it may run.
    std::set<std::string> obeyed, maybe_run;
    bool had_credential = false;  // In the repository's own settings.

private:
    struct Entry {
        std::string key, value;
        bool local = false;  // The repository has it, or includes it.
        bool own = false;    // It stands in one of the repository's own files.
    };

    [[nodiscard]] std::string text_of(bool (*wanted)(const Entry&)) const;
    void note_paths(const Entry& entry, const std::string& file);
    void add(Entry entry);

    std::vector<Entry> entries_;
};

// The text with no user, password or query in its URLs.
[[nodiscard]] std::string without_logins(std::string text);
// For a file of settings that git has not read for us, and so by its words alone.
[[nodiscard]] bool may_hold_credential(const std::string& text);

}  // namespace cordon::workspace
