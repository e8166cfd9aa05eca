// The lines that `cordon check` prints, and the exit code that they add up to.
#pragma once

#include <functional>

#include "common/json/json.hpp"
#include "inspector/console.hpp"

namespace cordon::inspector {

class Checklist {
public:
    explicit Checklist(bool json) : json_(json) {}

    void pass(std::string_view name, std::string_view detail);
    void warn(std::string_view name, std::string_view detail);
    void fail(std::string_view name, const Failure& failure);
    // Passes with what `check` returns, or fails with what it throws.
    void attempt(std::string_view name, const std::function<std::string()>& check);

    json::Array checks;
    json::Array flows;
    int exit_code = 0;  // Of the first failure.
    int warnings = 0;

private:
    void add(const char* status, Colour colour, std::string_view name, std::string_view detail);

    bool json_;
};

}  // namespace cordon::inspector
