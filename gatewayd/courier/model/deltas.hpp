// A model's stream gives its text a few characters at a time, so no event need hold a whole piece of the key.
// This searches the text as the agent will join it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/json/json.hpp"
#include "gatewayd/courier/redactor.hpp"

namespace cordon::courier {

class DeltaSearch {
public:
    // Whether an event is in doubt depends only on how long its last word is. If it depended on what that
    // word matches, an agent could have the model repeat its guesses, and read the key from the timing.
    enum class Found : std::uint8_t {
        nothing,
        long_word,    // It ends in a word that may go on to be a key, so it should wait for the next event.
        longer_word,  // The same, and that word began in an earlier event.
        key,
    };

    // As deep as choices[].delta.tool_calls[].function.arguments.
    static constexpr int levels = 7;

    // The redactor must outlive it.
    explicit DeltaSearch(const Redactor& redactor) : redactor_(redactor) {}

    [[nodiscard]] Found see(const json::Value& event) { return search(event, "", 0); }

private:
    [[nodiscard]] Found search(const json::Value& value, std::string_view name, std::size_t text);
    [[nodiscard]] Found append(std::string& word, std::string_view delta) const;

    const Redactor& redactor_;
    // Several choices or calls can be under way at once. This has the end of each one's unfinished word.
    std::array<std::string, 128> words_;
};

}  // namespace cordon::courier
