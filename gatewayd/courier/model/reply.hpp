// Turns what a model provider sends into what the agent may be given: one JSON body, or whole events that
// each end in an empty line. The guard then needs to parse none of it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/sys/buffer.hpp"
#include "gatewayd/courier/model/deltas.hpp"
#include "gatewayd/courier/model/messages.hpp"
#include "gatewayd/courier/model/watch.hpp"
#include "gatewayd/courier/response.hpp"
#include "gatewayd/model/sse.hpp"

namespace cordon::courier {

class ModelReply {
public:
    explicit ModelReply(const ModelReading& how);

    // Takes a head whose names are in lower case. Gives the lines for the guard, as in Kind::head.
    [[nodiscard]] std::string read_head(const Head& head);
    // For a key that is split across events. The redactor must outlive the reply.
    void search_with(const Redactor& redactor) { deltas_.emplace(redactor); }
    // Where the content goes, free of secrets, before each `read`.
    [[nodiscard]] Buffer& input() { return input_; }
    void read(bool last, Buffer& out);

    // Whatever else the provider sends is of no interest.
    [[nodiscard]] bool over() const { return state_ != ReplyState::open; }
    // Its events spell the key between them. The rest of them is not passed on.
    [[nodiscard]] bool found_key() const { return found_key_; }
    // Some providers say so with another status than 401.
    [[nodiscard]] bool refused_key() const { return refused_key_; }
    // A report is due when it has changed, and when it alone can show that the provider is not silent.
    [[nodiscard]] std::optional<ModelReport> take_report();

private:
    void read_events(bool last, Buffer& out);
    void pass_event(model::Event event, Buffer& out);
    void release(Buffer& out);
    void read_whole(Buffer& out);

    ModelReading how_;
    int status_ = 0;
    bool streams_ = false;
    bool failing_ = false;  // An error event has passed.
    bool unheard_ = false;  // Bytes have come, and nothing went on.
    bool found_key_ = false, refused_key_ = false;
    Buffer input_;
    std::string held_;  // Events that wait for the end of a word.
    std::optional<DeltaSearch> deltas_;
    model::EventReader events_;
    StreamWatch watch_;
    ReplyState state_ = ReplyState::open;
    ModelReport told_;
};

}  // namespace cordon::courier
