#include "inspector/tools/edit.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/protocol/mcp.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"

namespace cordon::inspector {
namespace {

bool is_word_of(std::string_view word, std::string_view punctuation) {
    return !word.empty() && std::ranges::all_of(word, [punctuation](unsigned char c) {
        return std::isalnum(c) != 0 || punctuation.contains(static_cast<char>(c));
    });
}

}  // namespace

std::string toml_string(std::string_view text) {
    std::string quoted = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\') quoted += '\\';
        quoted += std::iscntrl(static_cast<unsigned char>(c)) != 0 ? fmt::format("\\u{:04x}", int{c})
                                                                   : std::string(1, c);
    }
    return quoted + '"';
}

std::string toml_list(const std::vector<std::string>& texts) {
    std::string items;
    for (const std::string& text : texts) items += (items.empty() ? "" : ", ") + toml_string(text);
    return '[' + items + ']';
}

std::string toml_key(std::string_view name) {
    return is_word_of(name, "_-") ? std::string(name) : toml_string(name);
}

std::string fresh_name(std::string_view wish, std::vector<std::string>& taken) {
    std::string stem(wish.empty() ? "_" : wish.substr(0, 120));
    std::ranges::replace_if(stem, [](const char& c) { return !is_word_of({&c, 1}, "_-"); }, '_');
    std::string name = stem;
    for (int i = 2; std::ranges::count(taken, name) != 0; ++i) name = fmt::format("{}_{}", stem, i);
    return taken.emplace_back(name);
}

// A long name keeps its start, and ends in a digest, so that two which differ only at the end stay apart.
std::string fresh_alias(const std::string& wish, std::vector<std::string>& taken) {
    std::string alias = fresh_name(wish, taken);
    if (alias.size() <= mcp::max_portable_alias) return alias;
    constexpr std::size_t digits = 6, room_for_a_number = 5;
    const std::size_t kept = mcp::max_portable_alias - 1 - digits - room_for_a_number;
    return fresh_name(alias.substr(0, kept) + '_' + Sha256().add(wish).hex().substr(0, digits), taken);
}

std::string Editor::newline() const {
    const std::size_t first = text_.find('\n');
    return first != text_.npos && first > 0 && text_[first - 1] == '\r' ? "\r\n" : "\n";
}

void Editor::set(const Table& table, std::string_view key, std::string_view value,
                 std::string_view neighbour) {
    const auto [begin, end] = table.span(table.has(key) ? key : neighbour);
    if (table.has(key)) return edits_.push_back({begin, end, toml_string(value)});

    // The new key is spelled as its neighbour is: indented, dotted or inline. No name holds a separator.
    const std::size_t start = text_.find_last_of("\n{,", begin - 1) + 1;
    const std::string_view spelling = without_bom(std::string_view(text_).substr(start, begin - start));
    const std::size_t lead =
        spelling.contains('.') ? spelling.rfind('.') + 1 : spelling.find_first_not_of(" \t");
    const std::string pair = fmt::format("{}{} = {}", spelling.substr(0, lead), key, toml_string(value));
    if (start > 0 && text_[start - 1] != '\n') return edits_.push_back({end, end, ',' + pair});
    const std::size_t line_end = std::min(text_.find_first_of("\r\n", end), text_.size());
    edits_.push_back({line_end, line_end, newline() + pair});
}

void Editor::append(std::string_view lines) {
    if (tail_.empty() && !text_.ends_with('\n')) tail_ = newline();
    for (const char c : lines) tail_ += c == '\n' ? newline() : std::string(1, c);
}

std::string Editor::result() const {
    std::vector<Edit> edits = edits_;
    std::ranges::stable_sort(edits, {}, &Edit::begin);
    std::string text;
    std::size_t done = 0;
    for (const Edit& edit : edits) {
        text.append(text_, done, edit.begin - done).append(edit.text);
        done = edit.end;
    }
    return text.append(text_, done).append(tail_);
}

void replace_file(const fs::path& path, std::string_view before, std::string_view after) {
    const fs::path real = fs::canonical(path);
    struct stat about{};
    if (::stat(real.c_str(), &about) != 0 || !S_ISREG(about.st_mode) ||
        read_file(AT_FDCWD, real, Table::max_file) != before) {
        reject("{} changed meanwhile, or is no plain file; nothing was written, so try again", path.string());
    }
    std::string draft = real.parent_path() / ".cordon-XXXXXX";
    const Fd file(::mkostemp(draft.data(), O_CLOEXEC));
    if (file && write_all(file.get(), after) && ::fchown(file.get(), about.st_uid, about.st_gid) == 0 &&
        ::fchmod(file.get(), about.st_mode & 07777) == 0 && ::fsync(file.get()) == 0 &&
        ::rename(draft.c_str(), real.c_str()) == 0) {
        return;
    }
    const std::string cause = last_error();
    if (file) ::unlink(draft.c_str());
    reject("cannot replace {}: {}; run this as its owner, who must be able to write in its folder",
           real.string(), cause);
}

}  // namespace cordon::inspector
