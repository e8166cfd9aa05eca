// The readers of the configuration's sections, and what they share.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

void read_sinks(const Table& root, Plan& plan);
void read_offers(const Table& root, Plan& plan);
void read_evidence(const Table& root, Config& config);
void read_models(const Table& models, Plan& plan);
void read_servers(const Table& root, Config& config, Pins pins);

// The built-in labels, "public" first, and then those of [labels.custom].
[[nodiscard]] std::vector<Label> define_labels(const Table& custom);
// A label admits itself and every lower rank, never another label of the same rank.
[[nodiscard]] LabelSet read_ceiling(const Table& table, std::string_view key, const Plan& plan);
[[nodiscard]] SinkPlan read_sink(const Table& table, const std::string& alias, const Plan& plan);
// A tool or an HTTP API has data of its own, so its label defaults to its ceiling. A model has only what the
// run has sent it.
enum class Answers : std::uint8_t { from_own_data, from_the_request };
// A sink that answers. It reads `trusted` and `sum` if they are among `own_keys`.
[[nodiscard]] SinkPlan read_callable(const Table& parent, const std::string& alias, Words own_keys,
                                     const Plan& plan, Answers answers = Answers::from_own_data);

[[nodiscard]] Program read_program(const Table& table);
[[nodiscard]] Grant read_grant(const Table& table, std::string_view key, const std::string& path);
[[nodiscard]] Endpoint read_endpoint(const Table& table, std::string_view url_key);
[[nodiscard]] std::optional<Endpoint> read_telemetry(const Table& root);
// "text", or { file = PATH }, { env = NAME } or { command = [WORDS] } with an optional prefix.
[[nodiscard]] Variable read_variable(const Table& table, const std::string& key);
// From the keys file, env, command and refresh, each with `lead` before its name.
[[nodiscard]] Secret read_secret_source(const Table& table, const std::string& lead);
// 64 lower-case hex digits, or nothing if the key is absent.
[[nodiscard]] std::string read_digest(const Table& table, std::string_view key);
// One argument's name, or names joined by dots.
[[nodiscard]] bool is_argument_path(std::string_view path);
void check_name(const Table& table, const std::string& name);

}  // namespace cordon::inspector
