#include "gatewayd/guard/sinks/collection.hpp"

#include <cstring>
#include <set>

#include "common/files/archive.hpp"
#include "common/files/patch.hpp"
#include "common/files/tree.hpp"
#include "common/text/printable.hpp"

namespace cordon::gatewayd {
namespace {

using Names = std::set<std::string>;

// What a parcel holds.
struct Inventory {
    Names paths, deleted;
};

std::optional<Inventory> inventory_of_patch(std::string_view text) {
    const auto changes = patch::parse(text);
    if (!changes) return std::nullopt;
    Inventory inventory;
    for (const patch::Change& change : *changes) {
        inventory.paths.insert(change.path);
        if (change.after.mode == patch::Mode::absent) inventory.deleted.insert(change.path);
    }
    return inventory;
}

std::optional<Inventory> inventory_of_home(std::string_view packed) {
    const auto members = archive::parse(packed);
    if (!members) return std::nullopt;
    Inventory inventory;
    for (const archive::Member& member : *members) {
        if (!S_ISDIR(member.mode)) inventory.paths.emplace(member.path);
    }
    return inventory;
}

json::Array as_list(const Names& names) {
    json::Array list;
    for (const std::string& name : names) list.emplace_back(printable(name));
    return list;
}

// A file in released/.
class Storage final : public Sink {
public:
    Storage(const SinkPlan& sink, std::string_view kind, int file, bool sync, Inventory inventory)
        : plan_(sink), kind_(kind), file_(file), sync_(sync), inventory_(std::move(inventory)) {}

    [[nodiscard]] const SinkPlan& plan() const override { return plan_; }
    [[nodiscard]] std::string_view identity() const override { return "operator"; }
    [[nodiscard]] std::string detail() const override {
        return "files: " + std::to_string(inventory_.paths.size());
    }

    // Cedar cannot match a pattern against the members of a set, so each path is also given in parts.
    [[nodiscard]] std::optional<json::Value> arguments(const Request& /*request*/) const override {
        Names folders;
        Names names;
        Names extensions;
        for (const std::string& path : inventory_.paths) {
            const std::string_view name = last_name(path);
            names.emplace(name);
            if (name.contains('.')) extensions.emplace(name.substr(name.rfind('.') + 1));
            std::string_view folder = parent_of(path);
            while (!folder.empty() && folders.emplace(folder).second) folder = parent_of(folder);
            if (folders.size() > collection::max_files) return std::nullopt;
        }
        return json::Object{{"paths", as_list(inventory_.paths)}, {"deleted", as_list(inventory_.deleted)},
                            {"folders", as_list(folders)},        {"names", as_list(names)},
                            {"extensions", as_list(extensions)},  {"count", inventory_.paths.size()}};
    }

    void dispatch(Ticket ticket) override {
        const std::string& body = ticket.request().body;
        const bool stored = write_all(file_, collection::first_line(kind_, body.size())) &&
                            write_all(file_, body) && (!sync_ || ::fsync(file_) == 0);
        if (stored) return ticket.delivered();
        std::ignore = ::ftruncate(file_, 0);  // The audit needs the room.
        ticket.fail(Reason::upstream_error);
    }

    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }
    [[nodiscard]] Response refusal(const Refusal& /*why*/, bool /*in_stream*/) const override { return {}; }

private:
    const SinkPlan& plan_;
    std::string_view kind_;
    int file_;
    bool sync_;
    Inventory inventory_;
};

}  // namespace

Collection::Collection(Guard& guard, std::function<void(Ending)> done)
    : guard_(guard),
      done_(std::move(done)),
      collector_(gatewayd_slot::collector, [this](int) { receive(); }) {
    send_byte(gatewayd_slot::collector, signal_byte::ready);
    expect(guard.plan.workspace ? Part::changes : Part::home);
}

void Collection::expect(Part part) {
    part_ = part;
    if (part == Part::none) return done_(ending_);
    parcel_.reset();
    bytes_.assign(sizeof(collection::Parcel), '\0');
    received_ = 0;
    collector_.want(UV_READABLE);
}

void Collection::receive() {
    const ssize_t got = ::read(gatewayd_slot::collector, &bytes_[received_], bytes_.size() - received_);
    if (got < 0 && errno == EAGAIN) return;
    received_ += std::max<ssize_t>(got, 0);
    if (!parcel_ && received_ == bytes_.size()) {
        std::memcpy(&parcel_.emplace(), bytes_.data(), bytes_.size());
        if (parcel_->size <= collection::max_size) bytes_.assign(parcel_->size, '\0');
        received_ = 0;
    }
    if (got <= 0 || (parcel_ && parcel_->size > collection::max_size)) {
        collector_.want(0);
        return done_(Ending::changes_lost);
    }
    if (parcel_ && received_ == bytes_.size()) judge();
}

void Collection::judge() {
    collector_.want(0);
    const bool home = part_ == Part::home;
    auto inventory = home ? inventory_of_home(bytes_) : inventory_of_patch(bytes_);
    if (!inventory) return settle(Ending::changes_lost, {Tally::Kept::Fate::lost});
    const Tally::Kept kept{Tally::Kept::Fate::released, inventory->paths.size(), parcel_->ignored,
                           parcel_->left_out};
    const Ending ending = kept.left_out == 0 ? Ending::completed : Ending::changes_incomplete;
    const Plan& plan = guard_.plan;
    if (!home && bytes_.empty()) {
        // There is nothing to release, but the counts are the agent's doing too.
        const bool admitted = admits(plan.workspace->ceiling, guard_.labels.held());
        return settle(ending, admitted ? kept : Tally::Kept{Tally::Kept::Fate::released});
    }
    auto storage = home
                       ? std::make_unique<Storage>(*plan.home, collection::home_kind, gatewayd_slot::home,
                                                   plan.fsync, std::move(*inventory))
                       : std::make_unique<Storage>(*plan.workspace, collection::changes_kind,
                                                   gatewayd_slot::changes, plan.fsync, std::move(*inventory));
    const auto hear = [this, ending, kept](const Message& message) {
        if (!message.refused) return settle(ending, kept);
        if (info(*message.refused).failure) return settle(Ending::changes_lost, {Tally::Kept::Fate::lost});
        settle(Ending::changes_denied, {Tally::Kept::Fate::denied});
    };
    guard_.open(std::move(storage), Request{.body = std::move(bytes_)}, hear)->start();
}

void Collection::settle(Ending ending, Tally::Kept kept) {
    if (ending_ == Ending::completed) ending_ = ending;
    guard_.log.publish(part_ == Part::home ? &Tally::home : &Tally::changes, kept);
    const Part next = part_ == Part::changes && guard_.plan.home ? Part::home : Part::none;
    defer([this, next] { expect(next); });
}

}  // namespace cordon::gatewayd
