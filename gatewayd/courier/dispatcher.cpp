#include "gatewayd/courier/dispatcher.hpp"

#include "common/protocol/dial.hpp"
#include "gatewayd/courier/main.hpp"

namespace cordon::courier {
namespace {

constexpr std::size_t max_idle = 64;
// Routers forget a quiet connection without a word, and a request sent into one is lost.
constexpr Millis max_idle_time{60'000};

End end_of(dial::Result result) {
    switch (result) {
        case dial::Result::unresolved: return End::unresolved;
        case dial::Result::refused: return End::refused;
        case dial::Result::timeout: return End::timeout;
        default: return End::unreachable;
    }
}

bool is_request(const Header& header) {
    return header.kind == Kind::request || header.kind == Kind::model_request;
}

// Between requests a peer has nothing to say but goodbye.
bool is_quiet(Connection& connection) {
    Buffer unasked;
    const bool quiet = connection.read(unasked) == Connection::Io::blocked;
    connection.wait();
    return quiet;
}

}  // namespace

Dispatcher::Dispatcher(Upstream& upstream, Fd guard, int dialer, Fd keeper)
    : upstream_(upstream),
      guard_(std::move(guard), [this] { hear_guard(); }),
      dialer_(dialer),
      dialer_poll_(dialer, [this](int) { hear_dialer(); }) {
    if (keeper) keys_.emplace(upstream, std::move(keeper), [this] { hear_guard(); });
    guard_.read(true);
}

void Dispatcher::hear_guard() {
    if (guard_.ended() || guard_.broken()) {
        exchanges_.clear();
        idle_.clear();
        wait_for_kill();
    }
    while (const auto header = framing::peek<Header>(guard_.input.view())) {
        const auto content = framing::body(*header, guard_.input.view());
        if (!content) guard_.expect(sizeof *header + header->size);
        if (!content || (is_request(*header) && keys_ && !keys_->confirm())) break;
        obey(*header, *content);
        guard_.input.consume(sizeof *header + content->size());
    }
    place_waiting();
}

void Dispatcher::obey(const Header& header, std::string_view content) {
    const std::uint64_t id = header.id;
    if (is_request(header)) {
        std::optional<ModelReading> model;
        if (header.kind == Kind::model_request) {
            content.copy(reinterpret_cast<char*>(&model.emplace()), sizeof *model);
            content = content.substr(sizeof *model);
        }
        exchanges_.try_emplace(id, upstream_, guard_, id, content, [this, id] { retire(id); }, model);
        if (keys_ && keys_->trouble()) return exchanges_.at(id).fail(*keys_->trouble());
        waiting_.push_back(id);
    } else if (header.kind == Kind::cancel) {
        exchanges_.erase(id);
        std::erase(waiting_, id);
    } else if (const auto found = exchanges_.find(id); found != exchanges_.end()) {
        found->second.acknowledge(std::size_t{header.detail} << 10);
    }
}

void Dispatcher::place_waiting() {
    while (!waiting_.empty()) {
        auto connection = take_idle();
        if (!connection) break;
        next_waiting().start_on_used(std::move(connection));
    }
    while (asked_ < std::min(waiting_.size(), dial::max_pending)) {
        if (dial::ask(dialer_)) {
            ++asked_;
        } else {
            next_waiting().fail(End::unreachable);
        }
    }
    dialer_poll_.want(asked_ > 0 ? UV_READABLE : 0);
}

void Dispatcher::hear_dialer() {
    auto answer = dial::receive(dialer_);
    if (!answer) return;
    --asked_;
    if (!waiting_.empty()) {
        Exchange& exchange = next_waiting();
        answer->socket ? exchange.start_on_new(std::move(answer->socket))
                       : exchange.fail(end_of(answer->result));
    }
    place_waiting();
}

Exchange& Dispatcher::next_waiting() {
    const std::uint64_t id = waiting_.front();
    waiting_.pop_front();
    return exchanges_.at(id);
}

void Dispatcher::retire(std::uint64_t id) {
    auto connection = exchanges_.at(id).take_connection();
    exchanges_.erase(id);
    if (!connection || idle_.size() == max_idle || !is_quiet(*connection)) return;
    const auto place = idle_.insert(idle_.end(), {std::move(connection), now()});
    place->connection->ready = [this, place] {
        if (!is_quiet(*place->connection)) idle_.erase(place);
    };
}

std::unique_ptr<Connection> Dispatcher::take_idle() {
    while (!idle_.empty()) {
        Idle newest = std::move(idle_.back());
        idle_.pop_back();
        if (now() - newest.since < max_idle_time && is_quiet(*newest.connection))
            return std::move(newest.connection);
    }
    return nullptr;
}

}  // namespace cordon::courier
