#include "gatewayd/courier/keys.hpp"

#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "common/protocol/keeper.hpp"

namespace cordon::courier {

using keeper::Question;
using keeper::Supply;

Keys::Keys(Upstream& upstream, Fd keeper, std::function<void()> answered)
    : upstream_(upstream),
      answered_(std::move(answered)),
      keeper_(std::move(keeper), [this] { hear_keeper(); }) {
    keeper_.read(true);
}

bool Keys::confirm() {
    if (state_ == State::unknown) {
        const bool refused = std::exchange(upstream_.refused, false);
        const auto question = static_cast<char>(refused ? Question::after_refusal : Question::current);
        keeper_.write({std::string_view(&question, 1)});
        state_ = State::asked;
    }
    return state_ == State::confirmed;
}

// A keeper that has gone ends the run, so its silence needs no answer here.
void Keys::hear_keeper() {
    const std::size_t length = keeper_.input.line_length();
    if (length == std::string_view::npos) return;
    const std::string_view line = keeper_.input.view().substr(0, length);
    const auto supply = static_cast<Supply>(keeper_.input.view().front());
    if (supply == Supply::good) {
        std::vector<std::string> values;
        for (const auto value : line | std::views::split('\t') | std::views::drop(1))
            values.emplace_back(std::string_view(value));
        upstream_.use_kept(values);
        trouble_.reset();
    } else {
        trouble_ = supply == Supply::login_needed ? End::login_needed : End::refresh_failed;
    }
    keeper_.input.consume(length + 1);
    state_ = State::confirmed;
    answered_();
    state_ = State::unknown;
}

}  // namespace cordon::courier
