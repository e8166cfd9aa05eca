// What the operator may want to look up during a run. It is kept in memory only, since some of it is
// payload, and it leaves only through the terminal's sink, in Cordon's panel.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"
#include "gatewayd/guard/audit/row.hpp"

namespace cordon::gatewayd {

struct PanelContents {
    struct Denial {
        std::string sink, reason, rule, labels, detail;  // As in its row.
        std::string target;                              // The start of "METHOD /path", if it had one.
        bool operator==(const Denial&) const = default;
    };
    // The panel lists its title, and shows it whole when the operator opens it.
    struct Text {
        std::string title;
        LabelSet labels = 0;  // Beside the run's. The terminal's ceiling must admit them.
        std::function<std::string()> read;
    };

    std::deque<Denial> denials;        // The latest first, each once.
    std::vector<std::string> remarks;  // Such as what a model's filter removed.
    std::vector<Text> texts;           // Only added to, since the panel knows each by its place.
    json::Value changes;               // The changed files, as the collector last listed them.
    std::function<void()> list_changes = [] {};

    void note_denial(const audit::Row& row, std::string_view target = {}) {
        constexpr std::size_t most = 20, longest_target = 200;
        Denial denial{std::string(row.sink),   std::string(row.reason),
                      std::string(row.rule),   std::string(row.labels),
                      std::string(row.detail), json::mended(target.substr(0, longest_target))};
        std::erase(denials, denial);
        denials.push_front(std::move(denial));
        if (denials.size() > most) denials.pop_back();
    }
};

}  // namespace cordon::gatewayd
