// The panel's first page, in words, from what the guard knows of the run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/terminal.hpp"

namespace cordon::screen {

struct Entry {
    std::string text;  // It may hold anything.
    bool heading = false;
    std::optional<terminal::Page> opens;
};

[[nodiscard]] std::vector<Entry> word_overview(const json::Value& overview);

}  // namespace cordon::screen
