// Finds the leads in what a registry says of a package: its files, and the packages that it depends on.
#pragma once

#include <string>
#include <string_view>

#include "common/packages/leads.hpp"

namespace cordon::packages {

// The URL that `reference` stands for in the reply to `url`.
[[nodiscard]] std::string resolved(std::string_view url, std::string_view reference);

void read_npm_listing(std::string_view text, Leads& leads);
void read_python_listing(std::string_view url, std::string_view html, Leads& leads);
// `download` is `dl` of the index's config.json, or "".
void read_cargo_listing(std::string_view text, const std::string& download, Leads& leads);
// `path` continues the proxy's URL. `text` is empty unless the request succeeded.
void read_go_reply(std::string_view path, std::string_view text, Leads& leads);

}  // namespace cordon::packages
