#include "gatewayd/guard/sinks/storage.hpp"

#include <set>

#include "common/files/records.hpp"
#include "common/files/tree.hpp"
#include "common/protocol/workspace.hpp"
#include "common/text/printable.hpp"

namespace cordon::gatewayd {
namespace {

using Names = std::set<std::string>;

json::Array as_list(const Names& names) {
    json::Array list;
    for (const std::string& name : names) list.emplace_back(printable(name));
    return list;
}

class Storage final : public Sink {
public:
    Storage(const SinkPlan& sink, Journal& journal, bool fresh, std::function<bool()> note_approval)
        : plan_(sink),
          journal_(journal),
          note_approval_(std::move(note_approval)),
          fresh_(fresh || journal.generation == 0),
          generation_(journal.generation + (fresh_ ? 1 : 0)),
          file_(journal.files.at(generation_ % 2)),
          start_(fresh_ ? 0 : journal.size),
          end_(start_) {}

    [[nodiscard]] const SinkPlan& plan() const override { return plan_; }
    [[nodiscard]] std::string_view identity() const override { return "operator"; }
    [[nodiscard]] std::string detail() const override {
        return journal_.limit == 0 ? "on disk" : "checkpoint";
    }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& piece,
                                                       const json::Wanted& wanted) const override;
    [[nodiscard]] bool postpone_approval() override { return note_approval_(); }

    void dispatch(Ticket ticket) override;
    void take(std::string_view piece) override;
    Outcome stop(std::optional<Reason> why) override;
    [[nodiscard]] Response refusal(const Refusal& /*why*/, bool /*in_stream*/) const override { return {}; }

private:
    [[nodiscard]] bool put(std::string_view bytes);
    [[nodiscard]] bool put_frame(std::string_view word, std::string_view bytes);

    const SinkPlan& plan_;
    Journal& journal_;
    std::function<bool()> note_approval_;
    const bool fresh_;
    const std::uint64_t generation_;
    const int file_;
    const std::uint64_t start_;
    std::uint64_t end_;
    std::optional<Ticket> ticket_;
};

// Cedar cannot match a pattern against the members of a set, so each path is also given in parts.
std::optional<json::Value> Storage::arguments(const Request& piece, const json::Wanted& /*wanted*/) const {
    const auto records = parse_records(ticket_ ? ticket_->request().body : piece.body);
    if (!records || records->size() > workspace::max_paths) return std::nullopt;
    Names paths, deleted, folders, names, extensions;
    for (const Record& record : *records) {
        if (record.size() != 2) return std::nullopt;
        const std::string& path = record[1];
        paths.insert(path);
        if (record[0] == "deleted") deleted.insert(path);
        const std::string_view name = last_name(path);
        names.emplace(name);
        if (name.contains('.')) extensions.emplace(name.substr(name.rfind('.') + 1));
        std::string_view folder = parent_of(path);
        while (!folder.empty() && folders.emplace(folder).second) folder = parent_of(folder);
        if (folders.size() > workspace::max_paths || path.size() > max_tree_path) return std::nullopt;
    }
    return json::Object{{"paths", as_list(paths)},           {"deleted", as_list(deleted)},
                        {"folders", as_list(folders)},       {"names", as_list(names)},
                        {"extensions", as_list(extensions)}, {"count", paths.size()}};
}

bool Storage::put(std::string_view bytes) {
    if (end_ + bytes.size() > journal_.limit) return false;
    const ssize_t written = ::pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(end_));
    end_ += bytes.size();
    return written == std::ssize(bytes);
}

bool Storage::put_frame(std::string_view word, std::string_view bytes) {
    return put(std::string(word) + ' ' + std::to_string(bytes.size()) + '\n') && put(bytes);
}

void Storage::dispatch(Ticket ticket) {
    if (journal_.limit == 0) return ticket.delivered();
    ticket_ = ticket;
    const bool begun = !fresh_ || (::ftruncate(file_, 0) == 0 && put(std::string(workspace::journal_kind) +
                                                                     std::to_string(generation_) + '\n'));
    if (begun && put_frame("paths", ticket.request().body)) return ticket.want_piece();
    ticket.fail(Reason::upstream_error);
}

void Storage::take(std::string_view piece) {
    if (!piece.empty()) {
        if (!ticket_->extend(piece)) return;
        return put_frame("piece", piece) ? ticket_->want_piece() : ticket_->fail(Reason::upstream_error);
    }
    // The content is on the disk before the frame that says that it is whole.
    const auto synced = [this] { return !journal_.sync || ::fsync(file_) == 0; };
    if (!synced() || !put_frame("end", "") || !synced()) return ticket_->fail(Reason::upstream_error);
    journal_.generation = generation_;
    journal_.size = end_;
    ticket_->delivered();
}

Outcome Storage::stop(std::optional<Reason> why) {
    if (why && ticket_) std::ignore = ::ftruncate(file_, static_cast<off_t>(start_));
    return {};
}

}  // namespace

std::unique_ptr<Sink> make_storage(const SinkPlan& plan, Journal& journal, bool fresh,
                                   std::function<bool()> note_approval) {
    return std::make_unique<Storage>(plan, journal, fresh, std::move(note_approval));
}

}  // namespace cordon::gatewayd
