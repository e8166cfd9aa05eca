#include "gatewayd/guard/hidden/handles.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>
#include <utility>

#include "common/sys/mutation.hpp"

namespace cordon::gatewayd::hidden {
namespace {

bool starts_a_handle(std::string_view text) {
    const std::string_view front = text.substr(0, handle_prefix.size());
    return handle_prefix.starts_with(front) &&
           text.find_first_not_of("0123456789abcdef", front.size()) == text.npos;
}

}  // namespace

std::size_t find_handle(std::string_view text) {
    for (std::size_t at = text.find(handle_prefix); at != text.npos; at = text.find(handle_prefix, at + 1)) {
        if (text.size() - at >= handle_size && starts_a_handle(text.substr(at, handle_size))) return at;
    }
    return text.npos;
}

std::size_t unfinished_handle(std::string_view text) {
    std::size_t size = std::min(text.size(), handle_size - 1);
    while (size > 0 && !starts_a_handle(text.substr(text.size() - size))) --size;
    return size;
}

// Random, and never a digest: two handles must not tell whether their values are equal.
std::string Handles::draw() {
    constexpr std::size_t drawn_at_once = 32;
    if (random_.empty()) {
        random_.resize(drawn_at_once);
        randombytes_buf(random_.data(), random_.size() * sizeof random_[0]);
    }
    std::string handle = fmt::format("{}{:016x}", handle_prefix, random_.back());
    random_.pop_back();
    return handle;
}

std::optional<std::string> Handles::keep(Kept value) {
    const bool fits = kept_.size() < max_handles && value.text.size() <= max_hidden_bytes - bytes_;
    if (!fits && !MUTATED(handle_limit)) return std::nullopt;
    bytes_ += value.text.size();
    std::string handle = draw();
    while (kept_.contains(handle)) handle = draw();
    const Kept& kept = kept_.emplace(handle, std::move(value)).first->second;
    if (on_keep) on_keep(handle, kept);
    return handle;
}

const Kept* Handles::find(std::string_view handle) const {
    const auto found = kept_.find(std::string(handle));
    return found != kept_.end() ? &found->second : nullptr;
}

}  // namespace cordon::gatewayd::hidden
