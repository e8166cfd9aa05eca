// Before 2026-07-28, a tool's output schema and its structured content had to be objects, and clients reject
// the whole list for one that is not. For those clients each is wrapped as {"result": ...}, as the SDKs do.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace cordon::bridge {

class Wrapping {
public:
    [[nodiscard]] std::string listing(std::string_view tools);
    // Nothing if the result can go as it is.
    [[nodiscard]] std::optional<std::string> result(std::string_view tool, std::string_view result) const;

private:
    // A tool whose schema was wrapped has its content wrapped too, even when that happens to be an object.
    std::set<std::string, std::less<>> wrapped_;
};

}  // namespace cordon::bridge
