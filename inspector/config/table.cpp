#include "inspector/config/table.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <sstream>

#include "common/json/json.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {

struct Table::Document {
    std::string path, text;
    fs::path folder;
    toml::table root;
};

namespace {

const toml::table& as_toml(const void* table) {
    static const toml::table none;
    return table != nullptr ? *static_cast<const toml::table*>(table) : none;
}

using Units = std::initializer_list<std::pair<std::string_view, double>>;

// "1.5 GiB", "90s"
std::optional<double> quantity(std::string_view text, Units units) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    std::string_view unit(end, text.end());
    if (unit.starts_with(' ')) unit.remove_prefix(1);
    for (const auto& [name, factor] : units) {
        if (error == std::errc{} && json::fold_case(unit) == name) return number * factor;
    }
    return std::nullopt;
}

}  // namespace

Table::Table(std::shared_ptr<const Document> document, const void* table, std::string name, unsigned line)
    : document_(std::move(document)), table_(table), name_(std::move(name)), line_(line) {}

Table Table::load(const std::string& path) {
    auto text = read_file(AT_FDCWD, path, max_file);
    if (!text && errno == EISDIR)
        reject("{0} is a folder; name a TOML file of at most 1 MiB, such as {0}/cordon.toml", path);
    if (!text) reject("{}: {}; name a readable TOML file of at most 1 MiB", path, last_error());
    return parse(std::move(*text), path);
}

Table Table::parse(std::string text, const std::string& path) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        reject("{}:1: this is UTF-16; save it as UTF-8", path);
    // toml++ recurses once for each part of a dotted key, without a limit.
    unsigned line = 1;
    for (std::size_t dots = 0; const char c : text) {
        line += c == '\n' ? 1 : 0;
        dots = c == '\n' || c == ',' ? 0 : dots + (c == '.' ? 1 : 0);
        if (dots > 1000) reject("{}:{}: more than 1000 dots in one key or value; split the line", path, line);
    }
    auto document = std::make_shared<Document>(path, std::move(text),
                                               fs::weakly_canonical(fs::absolute(path).parent_path()));
    try {
        document->root = toml::parse(std::string_view(document->text));
    } catch (const toml::parse_error& error) {
        // The description can quote the file, and a file can hold a secret.
        const std::string_view what = error.description();
        reject("{}:{}:{}: not valid TOML: {}; check the quotes and brackets there", path,
               error.source().begin.line, error.source().begin.column, what.substr(0, what.find(", saw")));
    }
    const toml::table* root = &document->root;
    return {std::move(document), root, "", 1};
}

void Table::only(const Words& known) const {
    for (const std::string& key : keys()) {
        if (std::ranges::find(known, key) == known.end()) fail(key, "unknown key; " + suggest(key, known));
    }
}

bool Table::has(std::string_view key) const {
    return as_toml(table_).contains(key);
}

bool Table::is_table(std::string_view key) const {
    return as_toml(table_)[key].is_table();
}

bool Table::is_list(std::string_view key) const {
    return as_toml(table_)[key].is_array();
}

void Table::require(std::string_view key, std::string_view example) const {
    if (has(key)) return;
    fail(key,
         fmt::format("missing; add {} = {}{}", key, example, name_.empty() ? "" : " under [" + name_ + "]"));
}

std::vector<std::string> Table::keys() const {
    std::vector<std::string> all;
    for (const auto& [key, value] : as_toml(table_)) {
        if (key.str().contains('\0')) fail("", "a key holds a NUL character; remove it");
        all.emplace_back(key.str());
    }
    return all;
}

Table Table::table(std::string_view key) const {
    const toml::node* node = as_toml(table_).get(key);
    if (node != nullptr && !node->is_table()) fail(key, "must be a table");
    return {document_, node != nullptr ? node->as_table() : nullptr,
            fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key),
            node != nullptr ? node->source().begin.line : line_};
}

std::vector<Table> Table::tables(std::string_view key) const {
    std::vector<Table> all;
    if (!has(key)) return all;
    const toml::array* list = as_toml(table_)[key].as_array();
    if (list == nullptr || (!list->empty() && !list->is_array_of_tables()))
        fail(key, "must be a list of tables");
    for (const toml::node& item : *list)
        all.push_back({document_, item.as_table(), std::string(key), item.source().begin.line});
    return all;
}

std::string Table::text(std::string_view key, std::string_view fallback) const {
    if (!has(key)) return std::string(fallback);
    const auto* value = as_toml(table_)[key].as_string();
    if (value == nullptr || value->get().contains('\0')) fail(key, "must be a string in quotes, without NUL");
    return value->get();
}

std::vector<std::string> Table::texts(std::string_view key) const {
    std::vector<std::string> all;
    if (!has(key)) return all;
    constexpr std::string_view problem = R"(must be a list of strings, such as ["a", "b"])";
    if (!is_list(key)) fail(key, problem);
    for (const toml::node& item : *as_toml(table_)[key].as_array()) {
        if (!item.is_string() || item.as_string()->get().contains('\0')) fail(key, problem);
        all.push_back(item.as_string()->get());
    }
    return all;
}

bool Table::flag(std::string_view key) const {
    if (has(key) && !as_toml(table_)[key].is_boolean()) fail(key, "must be true or false, without quotes");
    return as_toml(table_)[key].value_or(false);
}

std::uint64_t Table::count(std::string_view key, std::uint64_t fallback, std::uint64_t least,
                           std::uint64_t most) const {
    if (!has(key)) return fallback;
    const auto* value = as_toml(table_)[key].as_integer();
    if (value == nullptr || std::cmp_less(value->get(), least) || std::cmp_greater(value->get(), most)) {
        fail(key, fmt::format("must be a whole number from {} to {}, without quotes", least, most));
    }
    return value->get();
}

std::uint64_t Table::bytes(std::string_view key, std::uint64_t fallback, std::uint64_t least,
                           std::uint64_t most) const {
    if (!as_toml(table_)[key].is_string()) return count(key, fallback, least, most);
    const auto size = quantity(text(key), {{"b", 1},
                                           {"kib", 0x1p10},
                                           {"mib", 0x1p20},
                                           {"gib", 0x1p30},
                                           {"tib", 0x1p40},
                                           {"kb", 1e3},
                                           {"mb", 1e6},
                                           {"gb", 1e9},
                                           {"tb", 1e12}});
    if (!size || !(*size >= static_cast<double>(least) && *size <= static_cast<double>(most))) {
        fail(key, fmt::format(R"(must be a size such as "64KiB", "8MiB" or "1GiB", from {} bytes to {} MiB)",
                              least, most >> 20));
    }
    return static_cast<std::uint64_t>(*size);
}

Millis Table::duration(std::string_view key, Millis fallback) const {
    if (!has(key)) return fallback;
    const auto length = quantity(as_toml(table_)[key].value_or(std::string_view()),
                                 {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}});
    if (!length || !(*length >= 1 && *length <= 30 * 864e5)) {
        fail(key, R"(must be a duration such as "500ms", "30s", "10m" or "2h", from 1ms to 30d)");
    }
    return Millis(static_cast<std::int64_t>(*length));
}

std::size_t Table::choice(std::string_view key, const Words& words) const {
    return lookup(key, text(key, words.front()), words, "value");
}

std::size_t Table::lookup(std::string_view key, std::string_view word, const Words& words,
                          std::string_view what) const {
    const auto found = std::ranges::find(words, word);
    if (found == words.end())
        fail(key, fmt::format("unknown {} \"{}\"; {}", what, word, suggest(word, words)));
    return found - words.begin();
}

fs::path Table::resolve(std::string_view key, const std::string& path) const {
    if (path.empty()) fail(key, "a path cannot be empty");
    if (path.starts_with("~/")) fail(key, "\"~\" is not expanded; write the whole path");
    const fs::path whole = (folder() / path).lexically_normal();
    return whole.has_filename() ? whole : whole.parent_path();
}

const fs::path& Table::folder() const {
    return document_->folder;
}

std::string Table::origin(std::string_view key) const {
    const toml::node* node = as_toml(table_).get(key);
    return fmt::format("{}:{}", document_->path, node != nullptr ? node->source().begin.line : line_);
}

void Table::fail(std::string_view key, std::string_view problem) const {
    reject("{}: {}{}{}: {}", origin(key), name_, name_.empty() || key.empty() ? "" : ".", key, problem);
}

const std::string& Table::source() const {
    return document_->text;
}

std::pair<std::size_t, std::size_t> Table::span(std::string_view key) const {
    const std::string_view text = source();
    // toml++ counts lines and code points from 1, after any byte order mark.
    const auto offset = [text](toml::source_position position) {
        std::size_t at = text.size() - without_bom(text).size();
        for (unsigned line = 1; line < position.line; ++line) at = text.find('\n', at) + 1;
        for (unsigned column = 1; column < position.column && at < text.size(); ++column) {
            for (++at; at < text.size() && (text[at] & 0xc0) == 0x80;) ++at;
        }
        return at;
    };
    const toml::source_region& region = as_toml(table_).at(key).source();
    return {offset(region.begin), offset(region.end)};
}

std::string Table::json_text() const {
    std::ostringstream out;
    // Without the second flag an emoji gets an escape that only TOML has.
    out << toml::json_formatter(as_toml(table_), toml::format_flags::quote_dates_and_times |
                                                     toml::format_flags::allow_unicode_strings);
    return out.str();
}

bool Table::is_inline() const {
    return as_toml(table_).is_inline();
}

}  // namespace cordon::inspector
