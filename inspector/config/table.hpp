// Typed reading of a TOML table. Every error is a Failure with the file, the line and the fix.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/control.hpp"
#include "common/text/suggest.hpp"

namespace cordon::inspector {

namespace fs = std::filesystem;

class Table {
public:
    static constexpr std::size_t max_file = 1 << 20;

    static Table load(const std::string& path);
    static Table parse(std::string text, const std::string& path);

    // Rejects any other key, and names the nearest.
    void only(const Words& known) const;
    [[nodiscard]] bool has(std::string_view key) const;
    [[nodiscard]] bool is_table(std::string_view key) const;
    [[nodiscard]] bool is_list(std::string_view key) const;
    void require(std::string_view key, std::string_view example) const;
    [[nodiscard]] std::vector<std::string> keys() const;  // Sorted.

    // An absent key gives an empty table or list, or the fallback.
    [[nodiscard]] Table table(std::string_view key) const;
    [[nodiscard]] std::vector<Table> tables(std::string_view key) const;
    [[nodiscard]] std::string text(std::string_view key, std::string_view fallback = {}) const;
    [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
    [[nodiscard]] bool flag(std::string_view key) const;
    [[nodiscard]] std::uint64_t count(std::string_view key, std::uint64_t fallback, std::uint64_t least,
                                      std::uint64_t most) const;
    [[nodiscard]] std::uint64_t bytes(std::string_view key, std::uint64_t fallback, std::uint64_t least,
                                      std::uint64_t most) const;
    [[nodiscard]] Millis duration(std::string_view key, Millis fallback) const;
    // The index in `words`; 0 if absent.
    [[nodiscard]] std::size_t choice(std::string_view key, const Words& words) const;
    // The index of `word`, which was given under `key`, among `words`.
    [[nodiscard]] std::size_t lookup(std::string_view key, std::string_view word, const Words& words,
                                     std::string_view what) const;

    // Absolute, from the file's folder.
    [[nodiscard]] fs::path resolve(std::string_view key, const std::string& path) const;
    [[nodiscard]] const fs::path& folder() const;

    [[nodiscard]] const std::string& name() const { return name_; }  // "tools.send"
    // "cordon.toml:12"
    [[nodiscard]] std::string origin(std::string_view key) const;
    [[noreturn]] void fail(std::string_view key, std::string_view problem) const;

    // For editing in place: the file's text, and the byte range of a key's value in it.
    [[nodiscard]] const std::string& source() const;
    [[nodiscard]] std::pair<std::size_t, std::size_t> span(std::string_view key) const;
    [[nodiscard]] bool is_inline() const;
    // This whole table.
    [[nodiscard]] std::string json_text() const;

private:
    struct Document;
    Table(std::shared_ptr<const Document> document, const void* table, std::string name, unsigned line);

    std::shared_ptr<const Document> document_;
    const void* table_;  // A toml::table; opaque, so that one file alone compiles the library's header.
    std::string name_;
    unsigned line_;
};

// The `name` of each, as `lookup` takes them.
template <typename Items>
[[nodiscard]] Words names_of(const Items& items) {
    Words names;
    for (const auto& item : items) names.emplace_back(item.name);
    return names;
}

}  // namespace cordon::inspector
