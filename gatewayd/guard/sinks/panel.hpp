// The guard's side of Cordon's panel. What the panel shows holds the agent's words, so each view is a call to
// the terminal's sink, with its ceiling, its rules and its rows in the audit.
#pragma once

#include "common/protocol/terminal.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

class PanelLink {
public:
    explicit PanelLink(Guard& guard);

    // Hears and shows nothing more.
    void close();

private:
    void receive();
    void obey(const terminal::Message& message);
    void send(terminal::Kind kind, std::string_view body);
    void show(const terminal::Page& page);
    void decide(const terminal::Page& page, bool approved);
    void refresh();
    // `name` alone is sent, with the reason, if `content` may not be.
    void release(terminal::Kind kind, const json::Value& content, LabelSet labels, json::Value name);
    [[nodiscard]] std::shared_ptr<Call> waiting_call(const terminal::Page& page) const;

    Guard& guard_;
    Stream screen_;
    bool closed_ = false;
    Timer refresh_;
    std::string overview_;  // As it was last released.
    // The question on the page that was last released. No other can be answered.
    std::optional<std::pair<std::int64_t, std::string>> asked_;
};

}  // namespace cordon::gatewayd
