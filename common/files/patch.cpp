#include "common/files/patch.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/files/tree.hpp"
#include "common/protocol/collection.hpp"

namespace cordon::patch {
namespace {

constexpr std::array<std::string_view, 4> mode_words{"", "100644", "100755", "120000"};
constexpr std::string_view escaped_bytes = "\a\b\t\n\v\f\r\"\\";
constexpr std::string_view escape_letters = "abtnvfr\"\\";
constexpr std::string_view first_words = "diff --git ";
constexpr std::string_view binary_line = "GIT binary patch\n";
constexpr std::size_t id_digits = 40;

std::string word_for(Mode mode) {
    return std::string(mode_words.at(static_cast<std::size_t>(mode)));
}

// The mode at the end of a line.
Mode mode_in(std::string_view line) {
    for (const Mode mode : {Mode::file, Mode::executable, Mode::link}) {
        if (line.ends_with(" " + word_for(mode) + "\n")) return mode;
    }
    return Mode::absent;
}

// Lenient: the caller quotes the result again and compares.
std::string unquote(std::string_view text) {
    if (text.size() < 2 || !text.starts_with('"')) return std::string(text);
    text = text.substr(1, text.size() - 2);
    std::string path;
    while (!text.empty()) {
        std::size_t used = 1;
        unsigned char byte = text[0];
        if (byte == '\\' && text.size() >= 2 && escape_letters.contains(text[1])) {
            byte = escaped_bytes[escape_letters.find(text[1])];
            used = 2;
        } else if (byte == '\\' && text.size() >= 4) {
            std::from_chars(text.data() + 1, text.data() + 4, byte, 8);
            used = 4;
        }
        path.push_back(static_cast<char>(byte));
        text.remove_prefix(used);
    }
    return path;
}

std::string side(std::string_view prefix, const std::string& path, const Version& version) {
    if (version.mode == Mode::absent) return "/dev/null\n";
    return quote(std::string(prefix) + path) + (path.contains(' ') ? "\t\n" : "\n");
}

// Lenient too: the caller writes the header again and compares.
Change guess_header(std::string_view text) {
    Change change;
    const std::string_view names = take_line(text).substr(first_words.size());
    const std::string old_name = unquote(names.substr(0, names.size() / 2 - 1));
    if (old_name.starts_with("a/")) change.path = old_name.substr(2);

    if (text.starts_with("old mode ") || text.starts_with("deleted file mode "))
        change.before.mode = mode_in(take_line(text));
    if (text.starts_with("new ")) change.after.mode = mode_in(take_line(text));
    const std::string_view index = take_line(text);
    if (mode_in(index) != Mode::absent) change.before.mode = change.after.mode = mode_in(index);
    constexpr std::size_t old_id = std::string_view("index ").size();
    constexpr std::size_t new_id = old_id + id_digits + 2;
    if (index.size() > new_id + id_digits) {
        change.before.id = index.substr(old_id, id_digits);
        change.after.id = index.substr(new_id, id_digits);
    }
    if (text.starts_with("--- ")) change.encoding = Encoding::hunks;
    if (text.starts_with(binary_line)) change.encoding = Encoding::binary;
    return change;
}

bool is_sound(const Version& version) {
    if (version.mode == Mode::absent) return version == Version{};
    return version.id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_sound(const Change& change) {
    if (!is_plain_path(change.path) || std::ranges::any_of(split_at(change.path, '/'), is_reserved))
        return false;
    const bool edit = change.before.mode != Mode::absent && change.after.mode != Mode::absent;
    if (edit && (change.before.mode == Mode::link) != (change.after.mode == Mode::link)) return false;
    return is_sound(change.before) && is_sound(change.after) && change.before != change.after;
}

bool may_follow(const Change& change, const Change& previous) {
    if (previous.path != change.path) return previous.path < change.path;
    return previous.after.mode == Mode::absent && change.before.mode == Mode::absent;
}

bool skip_hunk(std::string_view& text) {
    auto left = parse_range(take_line(text));
    if (!left || (left->old_lines == 0 && left->new_lines == 0)) return false;
    while (left->old_lines != 0 || left->new_lines != 0) {
        const std::string_view line = take_line(text);
        const bool in_old = line.starts_with(' ') || line.starts_with('-');
        const bool in_new = line.starts_with(' ') || line.starts_with('+');
        if (!line.ends_with('\n') || (!in_old && !in_new)) return false;
        if (in_old && left->old_lines-- == 0) return false;
        if (in_new && left->new_lines-- == 0) return false;
        if (text.starts_with(no_newline)) take_line(text);
    }
    return true;
}

bool skip_body(std::string_view& text, Encoding encoding) {
    if (encoding == Encoding::none) return true;
    if (encoding == Encoding::hunks) {
        do {
            if (!skip_hunk(text)) return false;
        } while (text.starts_with("@@"));
        return true;
    }
    if (!take_line(text).starts_with("literal ")) return false;
    // Every line that git could take for a header has a space in it.
    for (std::string_view line = take_line(text); line != "\n"; line = take_line(text)) {
        if (line.empty() || line.contains(' ')) return false;
    }
    return true;
}

}  // namespace

bool is_reserved(std::string_view name) {
    // Windows drops dots and spaces from the end of a name, and what follows a colon or a backslash.
    name = name.substr(0, name.find_first_of(":\\"));
    const std::string lower = ascii_lower(name.substr(0, name.find_last_not_of(". ") + 1));
    return lower == ".git" || lower == "git~1" || lower == staging_folder;
}

std::string quote(std::string_view path) {
    std::string quoted;
    for (const char letter : path) {
        const auto byte = static_cast<unsigned char>(letter);
        if (escaped_bytes.contains(letter)) {
            quoted.append({'\\', escape_letters[escaped_bytes.find(letter)]});
        } else if (byte < ' ' || byte > '~') {
            quoted.push_back('\\');
            for (const int shift : {6, 3, 0}) quoted.push_back(static_cast<char>('0' + (byte >> shift & 7)));
        } else {
            quoted.push_back(letter);
        }
    }
    return quoted == path ? quoted : '"' + quoted + '"';
}

std::string header(const Change& change) {
    const std::string old_mode = word_for(change.before.mode);
    const std::string new_mode = word_for(change.after.mode);
    std::string text(first_words);
    text += quote("a/" + change.path) + " " + quote("b/" + change.path) + "\n";
    if (old_mode.empty()) {
        text += "new file mode " + new_mode + "\n";
    } else if (new_mode.empty()) {
        text += "deleted file mode " + old_mode + "\n";
    } else if (old_mode != new_mode) {
        text += "old mode " + old_mode + "\nnew mode " + new_mode + "\n";
    }
    text += "index " + change.before.id + ".." + change.after.id;
    text += old_mode == new_mode ? " " + new_mode + "\n" : "\n";
    if (change.encoding == Encoding::binary) text += binary_line;
    if (change.encoding == Encoding::hunks) {
        text += "--- " + side("a/", change.path, change.before);
        text += "+++ " + side("b/", change.path, change.after);
    }
    return text;
}

std::string header(const HunkRange& range) {
    return "@@ -" + std::to_string(range.old_start) + "," + std::to_string(range.old_lines) + " +" +
           std::to_string(range.new_start) + "," + std::to_string(range.new_lines) + " @@\n";
}

std::string_view take_line(std::string_view& text) {
    const std::size_t end = text.find('\n');
    const std::string_view line = end == std::string_view::npos ? text : text.substr(0, end + 1);
    text.remove_prefix(line.size());
    return line;
}

std::optional<HunkRange> parse_range(std::string_view line) {
    HunkRange range;
    const char* end = line.data() + line.size();
    const char* next = line.data();
    for (std::size_t* number : {&range.old_start, &range.old_lines, &range.new_start, &range.new_lines}) {
        next = std::find_if(next, end, [](char letter) { return letter >= '0' && letter <= '9'; });
        next = std::from_chars(next, end, *number).ptr;
    }
    if (header(range) != line) return std::nullopt;
    return range;
}

std::optional<std::vector<Change>> parse(std::string_view text) {
    while (text.starts_with(note_prefix)) take_line(text);
    std::vector<Change> changes;
    while (!text.empty()) {
        if (!text.starts_with(first_words) || changes.size() == 2 * collection::max_files)
            return std::nullopt;
        Change change = guess_header(text);
        if (!is_sound(change) || (!changes.empty() && !may_follow(change, changes.back())))
            return std::nullopt;
        const std::string expected = header(change);
        if (!text.starts_with(expected)) return std::nullopt;
        text.remove_prefix(expected.size());

        const std::string_view rest = text;
        if (!skip_body(text, change.encoding)) return std::nullopt;
        change.body = rest.substr(0, rest.size() - text.size());
        changes.push_back(std::move(change));
    }
    return changes;
}

}  // namespace cordon::patch
