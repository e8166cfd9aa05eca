#include "bridge/collector/changes.hpp"

#include <algorithm>
#include <expected>
#include <set>
#include <utility>

#include "bridge/git/hunks.hpp"
#include "bridge/git/objects.hpp"

namespace cordon::collector {
namespace {

constexpr std::size_t room_for_notes = 128 << 10;
// A line takes many times its size to compare, so a text with more goes whole, as a binary file does.
constexpr std::ptrdiff_t max_text_lines = 1'000'000;

struct Content {
    struct stat about{};
    std::string bytes;
};

// What a path held at the start, and holds now.
struct Sides {
    std::optional<Content> before, after;
};

constexpr std::string_view gone_from_host = "(deleted or moved on the host during the run)\n";

using Why = std::string_view;
constexpr Why too_much_content = "the changed files are larger than 512 MiB";

std::expected<Content, Why> read_content(int root, const std::string& path, const struct stat& about) {
    if (std::cmp_greater(about.st_size, collection::max_file_size))
        return std::unexpected("larger than 64 MiB");
    auto bytes = read_beneath(root, path, about);
    if (!bytes) return std::unexpected("cannot be read");
    return Content{about, std::move(*bytes)};
}

bool is_text(std::string_view bytes) {
    return !bytes.contains('\0') && std::ranges::count(bytes, '\n') <= max_text_lines;
}

bool same_version(const Content& one, const Content& other) {
    constexpr mode_t recorded = S_IFMT | S_IXUSR;
    return (one.about.st_mode & recorded) == (other.about.st_mode & recorded) && one.bytes == other.bytes;
}

std::string describe(const std::string& path, const Content* before, const Content* after) {
    patch::Change change{.path = path};
    const std::string_view old_bytes = before != nullptr ? before->bytes : std::string_view();
    const std::string_view new_bytes = after != nullptr ? after->bytes : std::string_view();
    if (before != nullptr) change.before = git::version_of(before->about, old_bytes);
    if (after != nullptr) change.after = git::version_of(after->about, new_bytes);
    if (old_bytes == new_bytes) return patch::header(change);
    if (is_text(old_bytes) && is_text(new_bytes)) {
        change.encoding = patch::Encoding::hunks;
        return patch::header(change) + git::make_hunks(old_bytes, new_bytes);
    }
    change.encoding = patch::Encoding::binary;
    return patch::header(change) + git::encode_literal(new_bytes);
}

std::string describe(const std::string& path, const Sides& sides) {
    const Content* before = sides.before ? &*sides.before : nullptr;
    const Content* after = sides.after ? &*sides.after : nullptr;
    if (before != nullptr && after != nullptr &&
        S_ISLNK(before->about.st_mode) != S_ISLNK(after->about.st_mode)) {
        return describe(path, before, nullptr) + describe(path, nullptr, after);
    }
    return describe(path, before, after);
}

class Writer {
public:
    Writer(const Trees& trees, Omissions& omissions) : trees_(trees), omissions_(omissions) {}

    void add(const Suspect& suspect);
    void leave_out(const Suspect& suspect, Why why);
    void note_lost(const Suspect& suspect) { lost_names_.emplace(last_name(suspect.path)); }
    [[nodiscard]] std::string finish();

private:
    // Both are empty if nothing changed.
    [[nodiscard]] std::expected<Sides, Why> read_sides(const Suspect& suspect) const;

    struct Piece {
        std::string text;
        bool deletion = false;
    };

    const Trees& trees_;
    Omissions& omissions_;
    std::map<std::string, Piece> pieces_;
    std::set<std::string, std::less<>> lost_names_;
    std::size_t size_ = room_for_notes, content_ = 0;
};

std::expected<Sides, Why> Writer::read_sides(const Suspect& suspect) const {
    const auto was = suspect.existed ? stat_beneath(trees_.project, suspect.path) : std::nullopt;
    const bool on_host = was && (S_ISREG(was->st_mode) || S_ISLNK(was->st_mode));
    const bool host_changed =
        suspect.existed && (!on_host || nanoseconds(was->st_ctim) >= trees_.times.started);
    if (suspect.only_read && (host_changed || std::cmp_greater(was->st_size, collection::max_file_size)))
        return Sides{};

    Sides sides;
    if (suspect.exists) {
        const auto now = stat_beneath(trees_.workspace, suspect.path);
        if (!now) return std::unexpected("cannot be read");
        // Before it is read, or thousands of sparse files would use up the time.
        const bool surely_changed = !on_host || was->st_size != now->st_size;
        if (surely_changed && std::cmp_less_equal(now->st_size, collection::max_file_size) &&
            content_ + now->st_size > collection::max_content) {
            return std::unexpected(too_much_content);
        }
        auto content = read_content(trees_.workspace, suspect.path, *now);
        if (!content) return std::unexpected(content.error());
        sides.after = std::move(*content);
    }
    if (on_host) {
        auto content = read_content(trees_.project, suspect.path, *was);
        if (!content) return std::unexpected(content.error());
        sides.before = std::move(*content);
    }
    if (sides.before && sides.after && same_version(*sides.before, *sides.after)) return Sides{};
    if (!host_changed) return sides;
    // Only its times changed.
    if (sides.before && suspect.indexed == git::version_of(sides.before->about, sides.before->bytes))
        return sides;
    if (!sides.after) {
        if (on_host) return std::unexpected("deleted here, but changed on the host meanwhile");
        return sides;
    }
    if (!on_host) {
        // A creation would bring the file back. A change to a file that is not there cannot be applied.
        sides.before = Content{sides.after->about, std::string(gone_from_host)};
        return same_version(*sides.before, *sides.after) ? Sides{} : sides;
    }
    // What the agent started from is gone, and a difference from the host's new file would undo the
    // operator's work. As a creation, the change keeps the agent's version and cannot be applied over theirs.
    sides.before.reset();
    return sides;
}

void Writer::add(const Suspect& suspect) {
    const bool full = pieces_.size() == collection::max_files;
    constexpr Why too_many = "more than 50,000 files changed";
    if (full && !suspect.existed) return leave_out(suspect, too_many);
    const auto sides = read_sides(suspect);
    if (!sides) return leave_out(suspect, sides.error());
    if (!sides->before && !sides->after) return;
    if (full) return leave_out(suspect, too_many);

    const std::size_t content = sides->after ? sides->after->bytes.size() : 0;
    if (content_ + content > collection::max_content) return leave_out(suspect, too_much_content);
    // Spent even if the piece does not fit, since this also bounds the time.
    content_ += content;
    std::string text = describe(suspect.path, *sides);
    if (size_ + text.size() > collection::max_size)
        return leave_out(suspect, "the patch is larger than 256 MiB");
    size_ += text.size();
    pieces_[suspect.path] = {std::move(text), !sides->after};
}

void Writer::leave_out(const Suspect& suspect, Why why) {
    omissions_.leave_out(suspect.path, why);
    if (!suspect.existed) note_lost(suspect);
}

std::string Writer::finish() {
    std::string patch;
    patch.reserve(size_);
    for (auto& [path, piece] : pieces_) {
        // Half of a move would delete the only copy.
        if (piece.deletion && lost_names_.contains(last_name(path))) {
            omissions_.leave_out(path, "deleted, but perhaps moved to a path that was left out");
        } else {
            patch += std::exchange(piece.text, {});
        }
    }
    return patch.insert(0, omissions_.notes);
}

// A program that makes files without end numbers them. The family of "out/12/a7.txt" is "out/*/a*.txt".
std::string family_of(std::string_view path) {
    std::string family;
    for (const char letter : path) {
        const bool digit = letter >= '0' && letter <= '9';
        if (!digit || !family.ends_with('*')) family.push_back(digit ? '*' : letter);
    }
    return family;
}

// So that a flood of new files does not cost the other changes: it goes last, or is left out whole.
void thin_out(std::vector<Suspect>& suspects, Writer& writer, Omissions& omissions) {
    std::map<std::string, std::size_t> families;
    std::map<std::string, std::size_t, std::less<>> folders;
    const auto top_of = [](const Suspect& suspect) {
        return suspect.path.substr(0, suspect.path.find('/') + 1);
    };
    for (const Suspect& suspect : suspects) {
        if (suspect.existed) continue;
        ++families[family_of(suspect.path)];
        ++folders[top_of(suspect)];
    }
    for (const auto& [family, count] : families) {
        if (count > collection::max_files) omissions.leave_out(family, "more than 50,000 such files", count);
    }
    std::multimap<std::size_t, Suspect> by_crowd;
    for (Suspect& suspect : suspects) {
        if (suspect.existed) {
            by_crowd.emplace(0, std::move(suspect));
        } else if (families[family_of(suspect.path)] > collection::max_files) {
            writer.note_lost(suspect);
        } else {
            const std::size_t crowd = folders[top_of(suspect)];
            by_crowd.emplace(crowd, std::move(suspect));
        }
    }
    suspects.clear();
    for (auto& [crowd, suspect] : by_crowd) suspects.push_back(std::move(suspect));
}

}  // namespace

std::string make_patch(const Trees& trees, std::vector<Suspect> suspects, Omissions& omissions) {
    Writer writer(trees, omissions);
    if (suspects.size() > collection::max_files) thin_out(suspects, writer, omissions);

    // Small files first, so that large ones cannot use up the room.
    std::multimap<off_t, const Suspect*> large;
    for (const Suspect& suspect : suspects) {
        constexpr off_t small = 1 << 20;
        const auto about = suspect.exists ? stat_beneath(trees.workspace, suspect.path) : std::nullopt;
        if (about && about->st_size > small) {
            large.emplace(about->st_size, &suspect);
        } else {
            writer.add(suspect);
        }
    }
    for (const auto& [size, suspect] : large) writer.add(*suspect);
    return writer.finish();
}

}  // namespace cordon::collector
