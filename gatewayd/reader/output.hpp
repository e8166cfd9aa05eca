// What the reader says. Stored text stays text.
#pragma once

#include <functional>
#include <string_view>

namespace cordon::reader {

// To stdout, as they are.
void put(std::string_view bytes);
void put_line(std::string_view text);
void complain(std::string_view message);

// Runs `work` and writes out what it put. Returns its exit code, or that of its Failure.
[[nodiscard]] int report_failures(const std::function<int()>& work);

}  // namespace cordon::reader
