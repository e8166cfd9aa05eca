#include "bridge/git/hunks.hpp"

#include <edlib.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "common/files/patch.hpp"

namespace cordon::git {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t context_lines = 3;
constexpr int max_differences = 4096;  // The time grows with this, times the number of lines.

// Lines [old_begin, old_end) become [new_begin, new_end).
struct Edit {
    std::size_t old_begin, old_end, new_begin, new_end;
};

Lines lines_of(std::string_view text) {
    Lines lines;
    while (!text.empty()) lines.push_back(patch::take_line(text));
    return lines;
}

// The lines of one text that the other has too. The library aligns bytes, so each line stands as a letter.
// Equal lines have the same letter, and so do a few others.
struct Shared {
    std::string letters;
    std::vector<std::size_t> places;

    void add(std::size_t content, std::size_t place) {
        letters.push_back(static_cast<char>(content % 251));
        places.push_back(place);
    }
};

// The search takes time by the number of differences, and most are lines that only one text has.
std::pair<Shared, Shared> shared_lines(const Lines& before, const Lines& after, const Edit& part) {
    std::unordered_map<std::string_view, std::size_t> first_place;
    for (std::size_t i = part.old_begin; i < part.old_end; ++i) first_place.try_emplace(before[i], i);
    Shared in_old;
    Shared in_new;
    std::vector<bool> reappears(before.size());
    for (std::size_t i = part.new_begin; i < part.new_end; ++i) {
        const auto found = first_place.find(after[i]);
        if (found == first_place.end()) continue;
        reappears[found->second] = true;
        in_new.add(found->second, i);
    }
    for (std::size_t i = part.old_begin; i < part.old_end; ++i) {
        const std::size_t content = first_place[before[i]];
        if (reappears[content]) in_old.add(content, i);
    }
    return {std::move(in_old), std::move(in_new)};
}

Edit without_equal_ends(const Lines& before, const Lines& after) {
    Edit part{0, before.size(), 0, after.size()};
    const auto both_have_more = [&part] {
        return part.old_begin < part.old_end && part.new_begin < part.new_end;
    };
    while (both_have_more() && before[part.old_begin] == after[part.new_begin]) {
        ++part.old_begin;
        ++part.new_begin;
    }
    while (both_have_more() && before[part.old_end - 1] == after[part.new_end - 1]) {
        --part.old_end;
        --part.new_end;
    }
    return part;
}

// The steps that turn one string into the other. None if they differ in too many places.
std::vector<unsigned char> align(const std::string& from, const std::string& to) {
    if (from.empty() || to.empty()) return {};
    const auto settings = edlibNewAlignConfig(max_differences, EDLIB_MODE_NW, EDLIB_TASK_PATH, nullptr, 0);
    const EdlibAlignResult found = edlibAlign(from.data(), static_cast<int>(from.size()), to.data(),
                                              static_cast<int>(to.size()), settings);
    std::vector<unsigned char> steps(found.alignment, found.alignment + found.alignmentLength);
    edlibFreeAlignResult(found);
    return steps;
}

std::vector<Edit> find_edits(const Lines& before, const Lines& after) {
    Edit rest = without_equal_ends(before, after);
    const auto [in_old, in_new] = shared_lines(before, after, rest);
    std::vector<Edit> edits;
    std::size_t old_taken = 0;
    std::size_t new_taken = 0;
    for (const unsigned char step : align(in_old.letters, in_new.letters)) {
        if (step != EDLIB_EDOP_DELETE) ++old_taken;
        if (step != EDLIB_EDOP_INSERT) ++new_taken;
        if (step != EDLIB_EDOP_MATCH) continue;
        const std::size_t old_line = in_old.places.at(old_taken - 1);
        const std::size_t new_line = in_new.places.at(new_taken - 1);
        if (before[old_line] != after[new_line]) continue;
        if (old_line != rest.old_begin || new_line != rest.new_begin)
            edits.push_back({rest.old_begin, old_line, rest.new_begin, new_line});
        rest.old_begin = old_line + 1;
        rest.new_begin = new_line + 1;
    }
    if (rest.old_begin != rest.old_end || rest.new_begin != rest.new_end) edits.push_back(rest);
    return edits;
}

void write_lines(std::string& out, char sign, const Lines& lines, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
        out.append(1, sign).append(lines[i]);
        if (!lines[i].ends_with('\n')) out.append("\n").append(patch::no_newline);
    }
}

void write_hunk(std::string& out, const Lines& before, const Lines& after, std::span<const Edit> edits) {
    const std::size_t leading = std::min(context_lines, edits.front().old_begin);
    const std::size_t trailing = std::min(context_lines, before.size() - edits.back().old_end);
    const Edit whole{edits.front().old_begin - leading, edits.back().old_end + trailing,
                     edits.front().new_begin - leading, edits.back().new_end + trailing};
    const std::size_t old_lines = whole.old_end - whole.old_begin;
    const std::size_t new_lines = whole.new_end - whole.new_begin;
    // Lines count from 1, and an empty range names the line before it.
    out += patch::header(patch::HunkRange{whole.old_begin + (old_lines != 0 ? 1 : 0), old_lines,
                                          whole.new_begin + (new_lines != 0 ? 1 : 0), new_lines});
    std::size_t next = whole.old_begin;
    for (const Edit& edit : edits) {
        write_lines(out, ' ', before, next, edit.old_begin);
        write_lines(out, '-', before, edit.old_begin, edit.old_end);
        write_lines(out, '+', after, edit.new_begin, edit.new_end);
        next = edit.old_end;
    }
    write_lines(out, ' ', before, next, whole.old_end);
}

}  // namespace

std::string make_hunks(std::string_view before, std::string_view after) {
    const Lines old_lines = lines_of(before);
    const Lines new_lines = lines_of(after);
    const std::vector<Edit> edits = find_edits(old_lines, new_lines);
    std::string hunks;
    std::size_t first = 0;
    for (std::size_t end = 1; end <= edits.size(); ++end) {
        if (end < edits.size() && edits[end].old_begin - edits[end - 1].old_end <= 2 * context_lines)
            continue;
        write_hunk(hunks, old_lines, new_lines, std::span(edits).subspan(first, end - first));
        first = end;
    }
    return hunks;
}

std::optional<std::string> apply_hunks(std::string_view before, std::string_view hunks) {
    std::string after;
    std::size_t lines_taken = 0;
    while (!hunks.empty()) {
        std::string_view line = patch::take_line(hunks);
        if (line.starts_with('@')) {
            const auto range = patch::parse_range(line);
            if (!range) return std::nullopt;
            const std::size_t lines_above = range->old_start - (range->old_lines != 0 ? 1 : 0);
            for (; lines_taken < lines_above && !before.empty(); ++lines_taken)
                after += patch::take_line(before);
            if (lines_taken != lines_above) return std::nullopt;
            continue;
        }
        if (line.size() < 2) return std::nullopt;
        if (hunks.starts_with(patch::no_newline)) {
            hunks.remove_prefix(patch::no_newline.size());
            line.remove_suffix(1);
        }
        const std::string_view text = line.substr(1);
        if (line.front() != '-') after += text;
        if (line.front() == '+') continue;
        if (patch::take_line(before) != text) return std::nullopt;
        ++lines_taken;
    }
    return after.append(before);
}

}  // namespace cordon::git
