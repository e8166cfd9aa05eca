// The collector, `cordon-bridge collect`: watches the layers that take the agent's writes. It offers the
// guard checkpoints of those that are in memory, tells it when they are full, and counts the changes once the
// agent is dead.
//
// Holds:          what the agent was given and what it wrote, read-only; the baseline; git; a socket to the
//                 guard.
// If compromised: has the agent's powers and no more. Hiding a changed path from the guard's policy gains it
//                 nothing, because `cordon apply` takes only paths that the policy was shown.
#include <fcntl.h>

#include "bridge/workspace/collector/checkpoints.hpp"
#include "bridge/workspace/collector/gauge.hpp"
#include "bridge/workspace/commits.hpp"
#include "bridge/workspace/role.hpp"
#include "bridge/workspace/work.hpp"
#include "common/sys/helper.hpp"

namespace cordon::workspace {
namespace {

constexpr Millis gauge_interval{50};

Inventory inventory_of_home(const Items& items) {
    Inventory found;
    for (const auto& [path, item] : items) {
        if (item.has_content() && found.changed.size() <= max_paths)
            found.changed.insert(path_below(path, store::home));
        found.counts.files += item.has_content() ? 1 : 0;
        found.counts.left_out += item.fault().empty() ? 0 : 1;
    }
    return found;
}

Inventory inventory_of_work(const Places& places, const Baseline& baseline, const Layer& layer,
                            std::int64_t cut_from) {
    make_folder(places.scratch);
    const Work work(places, baseline, layer, cut_from);
    Inventory found;
    Paths to_compare;
    for (const std::string& path : work.touched) (work.had(path) ? to_compare : found.changed).insert(path);
    for (const auto& [path, change] :
         to_compare.empty() ? Changes() : work.compare(Blobs(places, ""), to_compare)) {
        if (change.before != change.after) found.changed.insert(path);
        if (!change.after.exists()) found.deleted.insert(path);
    }
    found.counts = {
        .files = found.changed.size(), .ignored = work.ignored.size(), .left_out = work.left_out.size()};
    // Each of these can still be asked for by its name.
    for (const auto& [path, why] : work.left_out) {
        found.changed.insert(path);
        if (work.had(path) && work.written(path) == nullptr) found.deleted.insert(path);
    }
    for (std::size_t number = 0; number < baseline.repositories.size(); ++number) {
        const Commits commits(places, baseline, number, layer);
        found.changed.insert(commits.changed.begin(), commits.changed.end());
        found.deleted.insert(commits.deleted.begin(), commits.deleted.end());
        found.counts.commits += std::max<std::size_t>(commits.count, commits.tips.empty() ? 0 : 1);
        found.counts.left_out += commits.faults.size();
    }
    remove_tree(open_folder(std::string(parent_of(places.scratch))).get(), last_name(places.scratch));
    return found;
}

class Collector {
public:
    Collector(const Arguments& arguments, GuardLink& guard);

    void watch();
    void finish();

private:
    void take_checkpoint(Part part, bool last);
    [[nodiscard]] Layer read_layer(Part part, bool last) const;
    void list_changes() const;
    void check_room();
    void sync_disk() const;

    GuardLink& guard_;
    const bool in_memory_, lists_paths_, syncs_;
    const Places places_;
    std::optional<Baseline> baseline_;
    std::map<Part, std::string> roots_;
    std::map<Part, Checkpoints> checkpoints_;
    std::map<Part, Message> counts_;
    std::vector<Fd> folders_;
    std::optional<Gauge> gauge_;
    std::int64_t cut_from_ = 0;
};

Collector::Collector(const Arguments& arguments, GuardLink& guard)
    : guard_(guard),
      in_memory_(arguments.has("memory")),
      lists_paths_(arguments.has("judged")),
      syncs_(arguments.has("sync")),
      places_{arguments.one("git"), arguments.one("baseline"), arguments.one("scratch") + "/git",
              arguments.one("view")} {
    if (arguments.has("layers")) roots_[Part::changes] = arguments.one("layers");
    if (arguments.has("home")) roots_[Part::home] = arguments.one("home");
    for (const auto& [part, root] : roots_)
        checkpoints_.try_emplace(part, guard, part, folders_.emplace_back(open_folder(root)).get());
    if (arguments.has("baseline")) baseline_ = Baseline::read(places_.baseline);
    if (arguments.has("copy"))
        checkpoints_.at(Part::changes).read_copied(open_folder(arguments.one("copy")).get());
    // A HOME in memory is like /tmp: a write that does not fit fails, and the run goes on.
    if (!in_memory_ || roots_.contains(Part::changes))
        gauge_.emplace(folders_.front().get(),
                       in_memory_ ? 0 : to_number<std::uint64_t>(arguments.one("size")));
}

void Collector::check_room() {
    const std::optional<std::int64_t> since = gauge_ ? gauge_->out_of_room() : std::nullopt;
    if (!since) return;
    guard_.send({.kind = Message::Kind::full, .since = static_cast<std::uint64_t>(*since)});
    cut_from_ = *since;
    gauge_.reset();
}

void Collector::sync_disk() const {
    if (syncs_) ::syncfs(make_folders(folders_.front().get(), "").get());
}

Layer Collector::read_layer(Part part, bool last) const {
    return {open_folder(roots_.at(part)),
            roots_.at(part),
            checkpoints_.at(part).read_layer(last),
            {},
            in_memory_};
}

void Collector::list_changes() const {
    // The agent may change a file under git's hands.
    for (int attempts = 3; attempts > 0; --attempts) {
        try {
            const Inventory found =
                inventory_of_work(places_, *baseline_, read_layer(Part::changes, false), cut_from_);
            std::string paths;
            for (const std::string& path : found.changed) {
                if (paths.size() > max_listing) break;
                paths.append(found.deleted.contains(path) ? "D " : "M ").append(path).append(1, '\0');
            }
            return guard_.send({.kind = Message::Kind::listing, .files = found.changed.size()}, paths);
        } catch (const Trouble&) {
            guard_.pause(gauge_interval);
        }
    }
}

void Collector::take_checkpoint(Part part, bool last) {
    const Layer layer = read_layer(part, last);
    // After the walk, so that the guard hears of a lack of room before it stores a file that was cut.
    check_room();
    const auto list = [&] {
        Inventory found = part == Part::home ? inventory_of_home(layer.items)
                                             : inventory_of_work(places_, *baseline_, layer, cut_from_);
        counts_[part] = found.counts;
        if (!lists_paths_) found.changed.clear();
        return found;
    };
    if (in_memory_) {
        checkpoints_.at(part).offer(layer.items, last, list);
    } else {
        std::ignore = list();
    }
}

void Collector::watch() {
    for (Millis due = now(); !guard_.agent_is_dead(); guard_.pause(gauge_interval)) {
        check_room();
        if (guard_.take_list_request()) list_changes();
        if (now() < due) continue;
        due = now() + checkpoint_interval;
        if (!in_memory_) {
            sync_disk();
            continue;
        }
        for (const auto& [part, root] : roots_) {
            try {
                take_checkpoint(part, false);
            } catch (const Trouble&) {
                due = now() + pulse_interval;  // The agent changed a file under git's hands.
            }
        }
    }
}

void Collector::finish() {
    if (!in_memory_) sync_disk();
    for (const auto& [part, root] : roots_) {
        take_checkpoint(part, true);
        Message done = counts_[part];
        done.kind = Message::Kind::done;
        done.part = std::to_underlying(part);
        guard_.send(done);
    }
}

}  // namespace

int collect(const Arguments& arguments) {
    Reach reach;
    reach.git(arguments.one("git")).write(arguments.one("scratch"));
    for (const char* folder : {"layers", "home", "baseline", "view", "copy"})
        reach.read(arguments.one(folder));
    // The agent's own uid, since its files may be readable by nobody else.
    if (!drop_privileges(to_number<uid_t>(arguments.one("uid")), Keep::nothing))
        return report_failure(Ending::refused, "the collector cannot confine itself");
    reach.enforce();
    install_filter();
    GuardLink guard;
    Collector collector(arguments, guard);
    send_byte(helper_slot::report, signal_byte::ready);

    if (!guard.await_beginning()) return 0;
    collector.watch();
    collector.finish();
    return 0;
}

}  // namespace cordon::workspace
