// Offers the guard what has changed in one layer that is in memory.
#pragma once

#include <functional>

#include "bridge/workspace/collector/link.hpp"
#include "bridge/workspace/layer.hpp"

namespace cordon::workspace {

// What the policy is asked about, and what the run's summary counts.
struct Inventory {
    std::set<std::string> changed, deleted;
    Message counts{};

    [[nodiscard]] std::string records() const;
};

class Checkpoints {
public:
    Checkpoints(GuardLink& guard, Part part, int root);

    // For a layer that is a copy of the whole project: learns what was copied, so that it does not count as a
    // change.
    void read_copied(int folder);
    // The layer as an overlay would have it.
    [[nodiscard]] Items read_layer(bool thorough) const;

    // Does nothing unless `items` differ from those of the last call. `list` is asked only if they do.
    void offer(const Items& items, bool last, const std::function<Inventory()>& list);

private:
    struct Kept {
        Item item;
        std::uint64_t checksum = 0;
    };

    [[nodiscard]] std::vector<std::string> changed_since_kept(const Items& items, bool thorough) const;
    [[nodiscard]] bool send_member(const std::string& path, const Item& item);
    [[nodiscard]] bool send_content(const std::string& path, const Item& item);
    void put(std::string_view bytes);
    void flush();

    GuardLink& guard_;
    Part part_;
    int root_;
    std::map<std::string, Kept> kept_, copied_;
    std::optional<Items> refused_;
    std::uint64_t journal_size_ = 0;
    bool changed_in_rewrite_ = false;  // A file changed while the journal was being started afresh.
    std::string piece_;
};

}  // namespace cordon::workspace
