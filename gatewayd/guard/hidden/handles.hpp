// The hidden values of one run. They live in the guard's memory and nowhere else.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"

namespace cordon::gatewayd::hidden {

// A handle is this and 16 random hex digits. No URL, JSON string or shell needs to escape it.
inline constexpr std::string_view handle_prefix = "hidden_";
inline constexpr std::size_t handle_size = handle_prefix.size() + 16;
inline constexpr std::size_t max_handles = 100'000, max_hidden_bytes = 64 << 20;

// Where the first text of a handle's form starts, or npos.
[[nodiscard]] std::size_t find_handle(std::string_view text);
// How many of the last bytes could be the start of a handle.
[[nodiscard]] std::size_t unfinished_handle(std::string_view text);

struct Origin {
    LabelSet labels = 0;
    std::set<std::string> untrusted_sinks;  // Empty if the value is trusted.
};

struct Kept {
    std::string text;
    bool is_literal = false;  // The text is that of a JSON number or boolean.
    std::shared_ptr<const Origin> origin;
};

class Handles {
public:
    // Nothing if the run has as many, or as much, as it may keep.
    [[nodiscard]] std::optional<std::string> keep(Kept value);
    [[nodiscard]] const Kept* find(std::string_view handle) const;

    std::uint64_t bits_spent = 0;
    // The value stays where it is until the run ends.
    std::function<void(const std::string& handle, const Kept& value)> on_keep;

private:
    [[nodiscard]] std::string draw();

    std::unordered_map<std::string, Kept> kept_;
    std::size_t bytes_ = 0;
    std::vector<std::uint64_t> random_;
};

}  // namespace cordon::gatewayd::hidden
