// The names of the files that tend to hold a secret, in the language of .gitignore.
#pragma once

#include <string_view>

namespace cordon::inspector {

inline constexpr std::string_view secret_names = R"(
.env
.env.*
*.env
.envrc
!*.example
!*.sample
!*.template
!*.dist
*.pem
*.key
*.p12
*.pfx
*.jks
*.keystore
*.tfstate
*.tfvars
id_rsa
id_ecdsa
id_ed25519
.netrc
.npmrc
.pypirc
.pgpass
.git-credentials
credentials
credentials.json
service-account*.json
secrets.json
secrets.toml
secrets.y*ml
)";

}  // namespace cordon::inspector
