#include "bridge/collector/survey.hpp"

#include <cstring>

#include "common/files/patch.hpp"

namespace cordon::collector {
namespace {

constexpr std::size_t max_notes = 100;

enum class Standing : std::uint8_t { wanted, ignored, excluded };

// A path's entry at the start and at the end. Either may be null.
struct Pair {
    const Entry* before = nullptr;
    const Entry* after = nullptr;
};

class Survey {
public:
    Survey(const Trees& trees, Rules& rules, Omissions& omissions)
        : trees_(trees), rules_(rules), omissions_(omissions) {}

    void visit_folder(const std::string& folder, bool existed, bool exists, Standing standing);

    std::vector<Suspect> suspects;

private:
    [[nodiscard]] std::optional<Listing> list_at_start(const std::string& folder) const;
    [[nodiscard]] Standing judge(const std::string& path, bool is_folder, Standing above);
    [[nodiscard]] bool is_touched_on_host(const std::string& path) const;
    [[nodiscard]] bool has_left_the_host(const std::string& path);
    void visit(const std::string& path, Pair pair, Standing above);
    void visit_file(const std::string& path, Pair pair, Standing above);

    const Trees& trees_;
    Rules& rules_;
    Omissions& omissions_;
};

std::optional<Listing> Survey::list_at_start(const std::string& folder) const {
    if (trees_.upper) return list_beneath(trees_.project, folder);
    // Not the project's own listing: the operator may have added or moved files since.
    const auto found = trees_.copied.find(folder);
    return found != trees_.copied.end() ? found->second : Listing();
}

Standing Survey::judge(const std::string& path, bool is_folder, Standing above) {
    if (above == Standing::excluded || rules_.excludes(path, is_folder)) return Standing::excluded;
    if (above == Standing::ignored || rules_.ignores(path, is_folder)) return Standing::ignored;
    return Standing::wanted;
}

bool Survey::is_touched_on_host(const std::string& path) const {
    const auto about = stat_beneath(trees_.project, path);
    return about && nanoseconds(about->st_ctim) >= trees_.times.started;
}

// An overlay has no listing from the start. Its own mark on a copied file takes a capability to read, and is
// lost when an editor saves by renaming. So git's index stands in.
bool Survey::has_left_the_host(const std::string& path) {
    // Folders are dated by a coarse clock, and those that mask excluded files are made just after the start.
    constexpr std::int64_t clock_tick = 20'000'000;
    for (std::string_view folder = parent_of(path);; folder = parent_of(folder)) {
        const auto about = stat_beneath(trees_.project, folder);
        // If the folder is as it was, the file was deleted before the run.
        if (about)
            return nanoseconds(about->st_ctim) >= trees_.times.started - clock_tick && rules_.indexed(path);
        if (folder.empty()) return false;
    }
}

void Survey::visit_folder(const std::string& folder, bool existed, bool exists, Standing standing) {
    const auto before = existed ? list_at_start(folder) : Listing();
    const auto after = exists ? list_beneath(trees_.workspace, folder) : Listing();
    if (!before || !after) {
        if (standing == Standing::wanted) return omissions_.leave_out(folder + "/", "cannot be read");
        ++omissions_.ignored;
        return;
    }
    const bool may_skip = trees_.upper && existed && exists;
    const Listing written = may_skip ? list_beneath(*trees_.upper, folder).value_or(Listing()) : Listing();

    for (const auto& [name, entry] : *before) {
        const auto found = after->find(name);
        const Entry* now = found != after->end() ? &found->second : nullptr;
        // A renamed folder's files are not in the upper layer either, but their inodes give them away.
        const bool untouched =
            may_skip && now != nullptr && now->inode == entry.inode && !written.contains(name);
        if (!untouched) visit(join_path(folder, name), {&entry, now}, standing);
    }
    for (const auto& [name, entry] : *after) {
        if (!before->contains(name)) visit(join_path(folder, name), {nullptr, &entry}, standing);
    }
}

void Survey::visit(const std::string& path, Pair pair, Standing above) {
    if (patch::is_reserved(last_name(path))) return;
    const bool was_folder = pair.before != nullptr && pair.before->is_folder();
    const bool is_folder = pair.after != nullptr && pair.after->is_folder();
    if (!is_plain_path(path)) {
        if (above == Standing::wanted) return omissions_.leave_out(path, "nested too deeply");
        ++omissions_.ignored;
        return;
    }
    if (was_folder || is_folder) visit_folder(path, was_folder, is_folder, judge(path, true, above));

    // git has no word for a FIFO, a socket or a device, and none of them holds anything.
    if (pair.after != nullptr && !is_folder && !pair.after->has_content()) ++omissions_.ignored;
    if (pair.before != nullptr && !pair.before->has_content()) pair.before = nullptr;
    if (pair.after != nullptr && !pair.after->has_content()) pair.after = nullptr;
    if (pair.before != nullptr || pair.after != nullptr) visit_file(path, pair, above);
}

void Survey::visit_file(const std::string& path, Pair pair, Standing above) {
    Suspect suspect{path, pair.before != nullptr, pair.after != nullptr};
    if (!trees_.upper && suspect.existed && suspect.exists && pair.before->inode == pair.after->inode) {
        const auto about = stat_beneath(trees_.workspace, path);
        suspect.only_read = about && nanoseconds(about->st_ctim) <= trees_.times.copied;
        // The copy was given an access time of zero, and to map a file is to access it.
        if (suspect.only_read && about->st_atim.tv_sec == 0) return;
    }
    const Standing standing = judge(path, false, above);
    if (standing == Standing::wanted ||
        (standing == Standing::ignored && suspect.existed && rules_.indexed(path))) {
        if (suspect.existed && is_touched_on_host(path)) suspect.indexed = rules_.indexed(path);
        if (!suspect.existed && trees_.upper) suspect.existed = has_left_the_host(path);
        suspects.push_back(std::move(suspect));
    } else if (!suspect.only_read) {
        ++omissions_.ignored;
    }
}

template <typename Record>
bool take_record(std::string_view& bytes, Record& record) {
    if (bytes.size() < sizeof record) return false;
    bytes.copy(reinterpret_cast<char*>(&record), sizeof record);
    bytes.remove_prefix(sizeof record);
    return true;
}

}  // namespace

void Trees::read_manifest(std::string_view manifest) {
    take_record(manifest, times);
    collection::ManifestEntry entry{};
    while (take_record(manifest, entry)) {
        const std::string_view path = manifest.substr(0, entry.path_size);
        manifest.remove_prefix(path.size());
        copied[std::string(parent_of(path))].emplace(
            last_name(path), Entry{entry.inode, static_cast<unsigned char>(entry.type)});
    }
}

void Omissions::leave_out(std::string_view path, std::string_view why, std::size_t count) {
    left_out += count;
    if (++named_ > max_notes) return;
    constexpr std::size_t shown = 200;
    notes.append(patch::note_prefix).append("left out: ").append(patch::quote(path.substr(0, shown)));
    notes.append(path.size() > shown ? "... (" : " (").append(why).append(")\n");
}

std::vector<Suspect> survey(const Trees& trees, Rules& rules, Omissions& omissions) {
    Survey walk(trees, rules, omissions);
    walk.visit_folder("", true, true, Standing::wanted);
    return std::move(walk.suspects);
}

}  // namespace cordon::collector
