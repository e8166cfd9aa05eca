#include "bridge/workspace/collector/checkpoints.hpp"

#include <fcntl.h>

#include <array>

#include "bridge/workspace/journal.hpp"

namespace cordon::workspace {
namespace {

// A write through a mapping leaves a file in memory with its old times, so contents are compared too: always
// up to this much, and beyond it when the agent is dead.
constexpr std::uint64_t cheap_to_compare = 64 << 20;
// A journal starts afresh when it is this much larger than twice the layer.
constexpr std::uint64_t journal_slack = 16 << 20;

std::uint64_t size_of(const Items& items) {
    std::uint64_t total = 0;
    for (const auto& [path, item] : items) total += path.size() + (item.has_content() ? item.size : 0);
    return total;
}

}  // namespace

std::string Inventory::records() const {
    std::string text;
    for (const std::string& path : changed)
        append_record(text, {deleted.contains(path) ? "deleted" : "changed", path});
    if (text.size() <= max_path_list) return text;
    // The guard denies a list that it cannot read.
    text.clear();
    append_record(text, {"too many"});
    return text;
}

Checkpoints::Checkpoints(GuardLink& guard, Part part, int root) : guard_(guard), part_(part), root_(root) {}

void Checkpoints::read_copied(int folder) {
    for (const Record& row : read_records(folder, "copied", "cordon-copied")) {
        const Item item{.permissions = to_number<mode_t>(row.at(2)),
                        .inode = to_number<std::uint64_t>(row.at(3)),
                        .modified = to_number<std::int64_t>(row.at(4))};
        copied_[row.at(1)] = {item, to_number<std::uint64_t>(row.at(5))};
    }
}

Items Checkpoints::read_layer(bool thorough) const {
    Items items;
    if (part_ == Part::home) read_items(root_, store::home, items);
    if (part_ == Part::changes) items = read_work_items(root_);
    const bool compares = thorough || size_of(items) <= cheap_to_compare;
    std::vector<std::string> unchanged;
    for (const auto& [path, original] : copied_) {
        const auto found = items.find(path);
        if (found == items.end()) {
            const auto parent = items.find(std::string(parent_of(path)));
            if (parent != items.end() && parent->second.is_folder()) items[path].kind = Item::Kind::removed;
        } else if (const Item& item = found->second;
                   item.has_content() && item.inode == original.item.inode) {
            const bool seems_so =
                item.permissions == original.item.permissions && item.modified == original.item.modified;
            if (seems_so &&
                (!compares || item.kind == Item::Kind::link || checksum_of(root_, path) == original.checksum))
                unchanged.push_back(path);
        }
    }
    for (const std::string& path : unchanged) items.erase(path);
    return items;
}

std::vector<std::string> Checkpoints::changed_since_kept(const Items& items, bool thorough) const {
    std::vector<std::string> paths;
    for (const auto& [path, item] : items) {
        const auto kept = kept_.find(path);
        if (kept == kept_.end() || kept->second.item != item ||
            (thorough && item.kind == Item::Kind::file && checksum_of(root_, path) != kept->second.checksum))
            paths.push_back(path);
    }
    return paths;
}

void Checkpoints::flush() {
    if (!piece_.empty()) guard_.send({.kind = Message::Kind::piece}, piece_);
    journal_size_ += piece_.size();
    piece_.clear();
}

void Checkpoints::put(std::string_view bytes) {
    if (piece_.size() + bytes.size() > max_piece) flush();
    piece_ += bytes;
}

// Sends as many bytes as the item has. False if they are not the file's as it was listed.
bool Checkpoints::send_content(const std::string& path, const Item& item) {
    if (item.kind == Item::Kind::link) {
        const auto about = stat_beneath(root_, path);
        std::string target =
            about && describe(*about) == item ? read_beneath(root_, path, *about).value_or("") : "";
        const bool whole = target.size() == item.size;
        target.resize(item.size, '-');
        put(target);
        return whole;
    }
    const Fd file = open_beneath(root_, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    static std::array<char, 1 << 16> block;
    bool whole = true;
    for (std::uint64_t left = item.size; left > 0;) {
        const std::size_t size = std::min<std::uint64_t>(left, block.size());
        if (::read(file.get(), block.data(), size) != static_cast<ssize_t>(size)) whole = false;
        put({block.data(), size});
        left -= size;
    }
    struct stat about{};
    if (!whole || ::fstat(file.get(), &about) != 0) return false;
    // A log that is written all the time would never be kept. git's files are replaced whole, and must fit
    // one another.
    const Item now = describe(about);
    return now == item || (now.inode == item.inode && now.size >= item.size && !has_reserved_name(path));
}

bool Checkpoints::send_member(const std::string& path, const Item& item) {
    put(member_head(path, item));
    const bool whole = !item.has_content() || send_content(path, item);
    put(std::string(1, whole ? member_whole : member_spoiled));
    return whole;
}

void Checkpoints::offer(const Items& items, bool last, const std::function<Inventory()>& list) {
    const std::uint64_t size = size_of(items);
    std::vector<std::string> changed = changed_since_kept(items, last || size <= cheap_to_compare);
    std::vector<std::string> gone;
    for (const auto& [path, kept] : kept_) {
        if (!items.contains(path)) gone.push_back(path);
    }
    if (!last && ((changed.empty() && gone.empty()) || refused_ == items)) return;

    const bool stale = journal_size_ > 2 * size + journal_slack && !std::exchange(changed_in_rewrite_, false);
    const bool fresh = kept_.empty() || stale;
    const auto kind = fresh ? Message::Kind::fresh_offer : Message::Kind::offer;
    const Inventory inventory = list();
    const Message& counts = inventory.counts;
    refused_ = items;
    // An agent that only reads has nothing to release, and needs no rule that lets it.
    const bool idle = counts.files + counts.commits + counts.ignored + counts.left_out == 0;
    if (kept_.empty() && idle && !(last && part_ == Part::home)) return;
    guard_.send({.kind = kind, .part = std::to_underlying(part_)}, inventory.records());
    if (!guard_.verdict()) return;

    const std::uint64_t size_before = std::exchange(journal_size_, fresh ? 0 : journal_size_);
    std::map<std::string, Kept> now = fresh ? std::map<std::string, Kept>() : kept_;
    if (fresh) {
        changed.clear();
        for (const auto& [path, item] : items) changed.push_back(path);
    }
    for (const std::string& path : gone) {
        if (now.erase(path) != 0) std::ignore = send_member(path, {.kind = Item::Kind::gone});
    }
    for (const std::string& path : changed) {
        const Item& item = items.at(path);
        // Taken first, so that a write in between is seen next time.
        const std::uint64_t checksum = item.kind == Item::Kind::file ? checksum_of(root_, path) : 0;
        if (send_member(path, item)) now[path] = {item, checksum};
        // A fresh journal has no earlier version to fall back on, so the old journal must stand.
        if (fresh && !now.contains(path) && kept_.contains(path)) changed_in_rewrite_ = true;
    }
    flush();
    guard_.send({.kind = changed_in_rewrite_ ? Message::Kind::cancel : Message::Kind::end});
    if (guard_.verdict()) {
        kept_ = std::move(now);
        refused_.reset();
    } else {
        journal_size_ = size_before;
        if (changed_in_rewrite_) offer(items, last, list);
    }
}

}  // namespace cordon::workspace
