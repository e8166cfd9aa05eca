// The names of files that usually hold a secret.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cordon {

[[nodiscard]] inline bool is_secrets_name(std::string_view name) {
    static constexpr auto whole_names = std::to_array<std::string_view>(
        {".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "id_rsa", "id_ecdsa",
         "id_ed25519", "credentials", "credentials.json", "secrets.json", "secrets.toml", "secrets.yml",
         "secrets.yaml"});
    static constexpr auto suffixes =
        std::to_array<std::string_view>({".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore",
                                         ".tfstate", ".tfstate.backup", ".tfvars"});
    static constexpr auto templates =
        std::to_array<std::string_view>({".example", ".sample", ".template", ".dist"});
    const auto ends_it = [name](std::string_view ending) { return name.ends_with(ending); };
    if (name.starts_with(".env.")) return std::ranges::none_of(templates, ends_it);
    return std::ranges::count(whole_names, name) != 0 || std::ranges::any_of(suffixes, ends_it) ||
           (name.starts_with("service-account") && name.ends_with(".json"));
}

}  // namespace cordon
