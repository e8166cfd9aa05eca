// Writing TOML, and changing values in a file while every other byte stays.
#pragma once

#include "inspector/config/table.hpp"

namespace cordon::inspector {

[[nodiscard]] std::string toml_string(std::string_view text);
[[nodiscard]] std::string toml_list(const std::vector<std::string>& texts);
[[nodiscard]] std::string toml_key(std::string_view name);
// A name that the configuration accepts and that `taken` lacks. It is added to `taken`.
[[nodiscard]] std::string fresh_name(std::string_view wish, std::vector<std::string>& taken);
// The same for a tool, and short enough for every model's provider.
[[nodiscard]] std::string fresh_alias(const std::string& wish, std::vector<std::string>& taken);

class Editor {
public:
    explicit Editor(std::string text) : text_(std::move(text)) {}

    // Replaces the key's value, or adds the key after `neighbour`, which the table must have.
    void set(const Table& table, std::string_view key, std::string_view value, std::string_view neighbour);
    // Adds lines at the end, with the file's own line ending.
    void append(std::string_view lines);

    [[nodiscard]] std::string result() const;

private:
    struct Edit {
        std::size_t begin, end;
        std::string text;
    };
    [[nodiscard]] std::string newline() const;

    std::string text_, tail_;
    std::vector<Edit> edits_;
};

// All or nothing, through any link, with the file's mode and owner, and only if it still holds `before`.
void replace_file(const fs::path& path, std::string_view before, std::string_view after);

}  // namespace cordon::inspector
