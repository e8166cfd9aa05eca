// Starts the roles of bridge/workspace/ that act for the project's owner.
#pragma once

#include "inspector/config/config.hpp"
#include "inspector/process.hpp"
#include "inspector/runtime/bubblewrap/owner.hpp"

namespace cordon::inspector {

// Whom the store belongs to, and whom its roles run as. Only root has a choice: the owner of `folder`.
[[nodiscard]] Ids acting_owner(const fs::path& folder);

// The host's git, which must be there.
[[nodiscard]] std::string find_git();

class OwnersRole {
public:
    OwnersRole(const char* role, Ids user);

    void add(std::string_view key, std::string_view value = "1");
    void add_each(std::string_view key, const std::vector<std::string>& values);
    // A folder in the state folder, where another uid could not reach it by its path. With `as_user`, the
    // role finds the files there to be its own.
    void add_folder(const std::string& key, const fs::path& folder, bool as_user = false);
    void add_scratch(const fs::path& store);

    // The role's exit code. A signal or the run's deadline cuts the wait short, if there is a `waiter`.
    [[nodiscard]] int run(const Waiter* waiter);

    Slots slots;

private:
    struct Shown {
        fs::path folder, place;
        bool as_user;
    };

    Ids user_;
    std::vector<std::string> words_, environment_;
    std::vector<Shown> shown_;
};

}  // namespace cordon::inspector
