// The keys that are Cordon's own, among the bytes that the terminal sends.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gatewayd/screen/output_filter.hpp"
#include "gatewayd/screen/panel.hpp"

namespace cordon::screen {

// The length of Ctrl and `key` at the front of `bytes`, in any encoding that an agent may choose; or 0.
[[nodiscard]] std::size_t control_key_at(std::string_view bytes, char key);

// An agent can make the terminal send bytes, by asking it a question just before the panel opens. One such
// answer even ends in "y". Each is a sequence, so the filter's parser tells them from what a person types.
class PanelKeys {
public:
    [[nodiscard]] std::vector<Panel::Key> read(std::string_view bytes);
    // Call when the terminal has been silent for a moment: an ESC that nothing follows is the key.
    [[nodiscard]] std::vector<Panel::Key> settle();

private:
    OutputFilter filter_;
    bool after_escape_ = false;
};

}  // namespace cordon::screen
