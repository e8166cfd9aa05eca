#include "gatewayd/guard/sinks/collection.hpp"

#include <cstring>

namespace cordon::gatewayd {
namespace {

using workspace::Part;
using workspace::Word;
using Fate = Tally::Kept::Fate;
using Said = workspace::Message::Kind;

// The time of the progress file says when a run that was killed ended.
constexpr Millis alive_interval{1000};
// Written in place at one size, so that a full disk still has room for it.
constexpr std::size_t progress_block = 4096;

void send_word(Word word) {
    send_byte(gatewayd_slot::collector, std::to_underlying(word));
}

}  // namespace

Collection::Collection(Guard& guard, std::function<void(Ending)> end)
    : guard_(guard),
      end_(std::move(end)),
      collector_(gatewayd_slot::collector, [this](int) { receive(); }),
      alive_([this] { write_progress(); }) {
    namespace slot = gatewayd_slot;
    const Plan& plan = guard.plan;
    if (plan.workspace)
        kept(Part::changes) = {&*plan.workspace,
                               {{slot::changes, slot::changes_too}, plan.journal_limit, plan.fsync}};
    if (plan.home)
        kept(Part::home) = {&*plan.home, {{slot::home, slot::home_too}, plan.journal_limit, plan.fsync}};
}

bool Collection::write_progress() {
    json::Array labels;
    for (std::size_t i = 0; i < guard_.plan.labels.size(); ++i) {
        if ((guard_.labels.held() >> i & 1) != 0) labels.emplace_back(guard_.plan.labels[i].name);
    }
    std::string text = json::dump(json::Object{{"format", 1},
                                               {"labels", std::move(labels)},
                                               {"untrusted", guard_.labels.untrusted()},
                                               {"asks", asks_},
                                               {"cut_from", cut_from_},
                                               {"home", kept(Part::home).stored}});
    text.resize((text.size() / progress_block + 1) * progress_block, ' ');
    return ::pwrite(gatewayd_slot::progress, text.data(), text.size(), 0) == std::ssize(text);
}

bool Collection::begin() {
    guard_.labels.on_change = [this] {
        // A resumed run would start with too few labels, so no more may reach the agent.
        if (!write_progress() || (guard_.plan.fsync && ::fsync(gatewayd_slot::progress) != 0))
            guard_.log.fail(errno);
    };
    for (const Part part : workspace::parts) {
        if (kept(part).plan == nullptr || guard_.plan.journal_limit != 0) continue;
        // Nothing can deny this release. It has its rows all the same, before the first byte.
        bytes_.clear();
        open(part, true);
        if (!accepted_) return false;
    }
    bytes_.assign(sizeof(workspace::Message), '\0');
    alive_.start(alive_interval, alive_interval);
    collector_.want(UV_READABLE);
    send_word(Word::begin);
    if (guard_.plan.workspace) guard_.panel.list_changes = [] { send_word(Word::list); };
    return write_progress();
}

void Collection::finish() {
    finishing_ = true;
    send_word(Word::finish);
}

void Collection::receive() {
    const ssize_t got = ::read(gatewayd_slot::collector, &bytes_[received_], bytes_.size() - received_);
    if (got < 0 && errno == EAGAIN) return;
    received_ += std::max<ssize_t>(got, 0);
    bool broken = got <= 0;
    if (!broken && !message_ && received_ == bytes_.size()) {
        std::memcpy(&message_.emplace(), bytes_.data(), bytes_.size());
        broken = message_->size >
                     (message_->kind == Said::piece ? workspace::max_piece : workspace::max_path_list) ||
                 message_->part >= kept_.size();
        bytes_.assign(broken ? 0 : message_->size, '\0');
        received_ = 0;
    }
    if (broken) {
        collector_.want(0);
        const bool loses = holds_unsaved_work();
        finished_ = finishing_;
        // In mid-run the supervisors name the cause of the collector's death.
        if (finishing_ || got > 0) end_(loses || !finishing_ ? Ending::changes_lost : Ending::completed);
        return;
    }
    if (!message_ || received_ < bytes_.size()) return;
    obey();
    message_.reset();
    bytes_.assign(sizeof(workspace::Message), '\0');
    received_ = 0;
}

void Collection::obey() {
    const auto part = static_cast<Part>(message_->part);
    const std::shared_ptr<Call> call = call_.lock();
    switch (message_->kind) {
        case Said::offer:
        case Said::fresh_offer:
            if (call) call->abort(Reason::cancelled);
            if (kept(part).plan == nullptr || guard_.plan.journal_limit == 0) return send_word(Word::refused);
            open(part, message_->kind == Said::fresh_offer);
            return send_word(call_.expired() || !call_.lock()->is_out() ? Word::refused : Word::accepted);
        case Said::piece:
            if (call && !bytes_.empty()) std::ignore = call->take(bytes_);
            return;
        case Said::end:
            if (call) std::ignore = call->take({});
            return send_word(accepted_ ? Word::accepted : Word::refused);
        case Said::full:
            cut_from_ = message_->since;
            write_progress();
            tell(
                "the workspace is full, so the run ends; raise workspace.size or free the disk, and use "
                "--resume");
            return end_(Ending::workspace_full);
        case Said::listing:
            guard_.panel.changes =
                json::Object{{"count", message_->files}, {"paths", bytes_.substr(0, workspace::max_listing)}};
            return;
        case Said::done:
            if (finishing_ && kept(part).plan != nullptr) conclude(part);
            return;
        default:
            if (call) call->abort(Reason::cancelled);
            return send_word(Word::refused);
    }
}

void Collection::open(Part part, bool fresh) {
    const auto note_approval = [this, part] {
        // HOME is never applied. It only goes back into a sandbox.
        if (part == Part::home || asks_) return true;
        asks_ = true;
        return asks_ = write_progress();
    };
    const auto hear = [this, part](const Message& message) {
        if (!message.is_last()) return;
        call_.reset();
        settle(part, message.refused);
    };
    accepted_ = false;
    const std::shared_ptr<Call> call =
        guard_.open(make_storage(*kept(part).plan, kept(part).journal, fresh, note_approval),
                    Request{.body = std::move(bytes_)}, hear);
    call_ = call;
    call->start();
}

void Collection::settle(Part part, std::optional<Reason> refused) {
    if (refused == Reason::cancelled || refused == Reason::interrupted) return;
    Kept& one = kept(part);
    accepted_ = !refused;
    const bool is_news = std::exchange(one.refused, refused).has_value() != refused.has_value();
    if (accepted_ && !std::exchange(one.stored, true)) write_progress();
    publish(part, {.fate = refused && !info(*refused).failure ? Fate::denied : Fate::checkpoint});
    if (!is_news || finishing_) return;
    const std::string what = part == Part::home ? "HOME" : "the agent's work";
    if (guard_.on_unsaved) guard_.on_unsaved(kept(Part::changes).refused || kept(Part::home).refused);
    if (!refused) return tell(what + " is being saved again");
    tell(what + (info(*refused).failure ? " cannot be saved; free the state folder's disk"
                                        : " is not being saved: " + std::string(info(*refused).word)));
}

void Collection::conclude(Part part) {
    const Kept& one = kept(part);
    const workspace::Message& said = *message_;
    Ending ending = said.left_out == 0 ? Ending::completed : Ending::changes_incomplete;
    const bool changed = part == Part::home || said.files != 0 || said.commits != 0;
    if (one.refused && changed) {
        const bool failed = info(*one.refused).failure;
        ending = failed ? Ending::changes_lost : Ending::changes_denied;
        publish(part, {.fate = failed ? Fate::lost : Fate::denied});
    } else if (one.refused || !admits(one.plan->ceiling, guard_.labels.held())) {
        publish(
            part,
            {.fate = Fate::released});  // Nothing was to be released, but counts are the agent's doing too.
    } else {
        publish(part, {Fate::released, said.files, said.ignored, said.left_out, said.commits});
    }
    finished_ = part == Part::home || !guard_.plan.home;
    if (finished_) collector_.want(0);
    if (finished_ || ending != Ending::completed) end_(ending);
}

void Collection::publish(Part part, Tally::Kept kept_so_far) {
    kept_so_far.stored = kept(part).stored ? 1 : 0;
    guard_.log.publish(part == Part::home ? &Tally::home : &Tally::changes, kept_so_far);
}

// A terminal that the agent draws on has its own notice.
void Collection::tell(std::string_view line) const {
    if (!guard_.on_unsaved) write_all(STDERR_FILENO, "cordon: " + std::string(line) + '\n');
}

}  // namespace cordon::gatewayd
