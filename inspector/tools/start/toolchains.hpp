// The sandbox's PATH: the user's own, as far as its folders can be shown without a secret.
#pragma once

#include "inspector/tools/start/views.hpp"

namespace cordon::inspector::start {

class Toolchains {
public:
    explicit Toolchains(Views& views);

    // Shows the toolchain that a folder of programs belongs to. False if it is of no known kind.
    bool show(const fs::path& folder);
    // The same, and puts the folder on PATH, after those that are there.
    void add(const fs::path& folder);
    // For the folder of an interpreter that has been shown by itself. It goes last on PATH.
    void need(const fs::path& folder) { needed_.push_back(folder); }
    void add_users_path();

    [[nodiscard]] json::Value environment() const;

private:
    [[nodiscard]] bool show_compiled_programs(const fs::path& folder);

    Views& views_;
    json::Value rows_, env_;
    Strings path_, needed_;
};

// Up to `most` bytes. Empty if it cannot be read.
[[nodiscard]] std::string start_of(const fs::path& file, std::size_t most);

}  // namespace cordon::inspector::start
