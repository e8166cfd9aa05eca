// cordon-inspector secret PART SOURCE...: prints one secret from where the user already keeps it, as the
// command behind a key or a header. So Cordon stores no copy, and a login that its owner renews is taken up.
//   PART    whole; header:NAME, of lines "Name: value"; or basic, a URL's user and password in base64.
//   SOURCE  a variable's name; or a JSON or TOML file's whole path, and the keys that lead to the value.
#pragma once

#include <string>
#include <vector>

namespace cordon::inspector {

int secret_main(const std::vector<std::string>& arguments);

}  // namespace cordon::inspector
