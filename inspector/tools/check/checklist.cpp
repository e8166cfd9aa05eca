#include "inspector/tools/check/checklist.hpp"

namespace cordon::inspector {

void Checklist::pass(std::string_view name, std::string_view detail) {
    add("ok", Colour::green, name, detail);
}

void Checklist::warn(std::string_view name, std::string_view detail) {
    add("warn", Colour::yellow, name, detail);
    ++warnings;
}

void Checklist::fail(std::string_view name, const Failure& failure) {
    add("fail", Colour::red, name, failure.message);
    if (exit_code == 0) exit_code = info(failure.ending).exit_code;
}

void Checklist::attempt(std::string_view name, const std::function<std::string()>& check) {
    try {
        pass(name, check());
    } catch (const Failure& failure) {
        fail(name, failure);
    }
}

void Checklist::add(const char* status, Colour colour, std::string_view name, std::string_view detail) {
    checks.emplace_back(json::Object{{"name", name}, {"status", status}, {"detail", printable(detail)}});
    if (json_) return;
    write_all(STDOUT_FILENO, paint(fmt::format("{:<4}", status), colour, wants_colour(STDOUT_FILENO)));
    say("  {:<24} {}", name, detail);
}

}  // namespace cordon::inspector
