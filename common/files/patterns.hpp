// A list of patterns in the language of .gitignore.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon {

class Patterns {
public:
    Patterns() = default;
    explicit Patterns(std::span<const std::string> lines);
    // From the text of a file.
    [[nodiscard]] static Patterns parse(std::string_view text);

    // Paths are relative to the folder that the list belongs to.
    // What the last pattern that matches says: false if it starts with "!". Nothing if none matches.
    [[nodiscard]] std::optional<bool> verdict(std::string_view path, bool is_folder) const;
    // Whether the list takes the path itself or a folder above it.
    [[nodiscard]] bool covers(std::string_view path, bool is_folder) const;
    // False if nothing inside the folder can match, so that a search need not enter it.
    [[nodiscard]] bool reaches_into(std::string_view folder) const;

private:
    struct Pattern {
        std::vector<std::string> parts;  // Between the slashes.
        bool negated = false;
        bool folders_only = false;
        bool anchored = false;  // Otherwise its one part is matched against the last name of a path.
    };

    void add(std::string_view line);

    std::vector<Pattern> patterns_;
};

}  // namespace cordon
