// The key `packages` of an HTTP sink: the rules that it implies, and the settings of the registry's clients.
#pragma once

#include <string_view>

#include "inspector/config/config.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {

// Only a file can put a mirror in place of crates.io. Cargo looks for one in each folder above its own.
namespace cargo_mirror {
inline constexpr const char* variable = "CARGO_REGISTRIES_CORDON_INDEX";
inline constexpr const char* path = "/.cargo/config.toml";
inline constexpr const char* text = "[source.crates-io]\nreplace-with = \"cordon\"\n";
}  // namespace cargo_mirror

// The URL that a client uses unless it is told of another.
[[nodiscard]] std::string_view public_url(Registry registry);

// Gives the sink its registry, and the rules that stand unless it has `allow`. Its endpoint has been read.
void read_packages(const Table& table, HttpSink& sink);

// Of several sinks for one kind of registry, the first by name is the clients' default.
void set_up_clients(const Table& table, const HttpSink& sink, Config& config);

}  // namespace cordon::inspector
