// What a run did, in plain sentences.
#pragma once

#include <map>

#include "gatewayd/reader/flow.hpp"
#include "gatewayd/reader/rows.hpp"

namespace cordon::reader {

// The first events each have a line. After them, those that repeat are counted, so the page stays small.
class Timeline {
public:
    void add(const StoredRow& row);
    // The table's rows.
    [[nodiscard]] Markup finish();

    [[nodiscard]] const LabelNames& held() const { return held_; }
    [[nodiscard]] bool is_abridged() const { return abridged_; }

    struct Event {
        std::string style, title, sink, sentence;

        auto operator<=>(const Event&) const = default;
    };

private:
    struct Repeats {
        std::int64_t count = 0;
        std::string first_time;
    };

    void note_labels(const StoredRow& row);
    void write(const StoredRow& row, const Event& event);
    void write_repeats();

    Markup lines_;
    LabelNames held_;
    std::set<Event> seen_;
    std::map<Event, Repeats> repeats_;
    std::int64_t written_ = 0;
    std::int64_t repeats_from_ = 0, repeats_to_ = 0;  // Row numbers.
    bool abridged_ = false;
};

}  // namespace cordon::reader
