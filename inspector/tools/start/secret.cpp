// The secret role: a command that an active keeper runs under `cordon start`. secret.hpp has its arguments.
//
// Holds:          for a moment, one file or variable of the operator's, from which it prints one value.
// If compromised: has the operator's powers, since it is not confined. It never meets payload.
#include "inspector/tools/start/secret.hpp"

#include <sodium.h>
#include <sys/prctl.h>

#include <charconv>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/tools/profile/variables.hpp"
#include "inspector/tools/start/registries.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

std::string value_at(const std::vector<std::string>& source) {
    if (!source[0].starts_with('/')) return environment_value(source[0]);
    if (source.size() == 3 && source[1] == start::flat_source)
        return start::read_flat_settings(source[0])[source[2]].value;
    const json::Value tree = profile::read_tree(source[0]);
    const std::vector<std::string> keys(source.begin() + 1, source.end());
    const json::Value& value = profile::member(tree, keys);
    return value.is_number() || value.is_bool() ? json::dump(value) : std::string(value.string());
}

std::string header_of(std::string_view lines, std::string_view name) {
    std::string last;
    for (const std::string_view line : proc::split(lines, "\r\n")) {
        if (line.starts_with(std::string(name) + ':')) last = line.substr(name.size() + 1);
    }
    return last;
}

std::string basic_of(std::string_view url, bool may_have_path) {
    if (url.contains("://")) url.remove_prefix(url.find("://") + 3);
    // An "@" after the host belongs to the path.
    if (may_have_path) url = url.substr(0, url.find('/', url.find('@')));
    const std::string_view user = url.substr(0, url.rfind('@'));
    std::vector<unsigned char> plain;
    for (std::size_t i = 0; i < user.size(); ++i) {
        auto byte = static_cast<unsigned char>(user[i]);
        const std::string_view digits = user.substr(i + 1, 2);
        if (byte == '%' && digits.size() == 2 &&
            digits.find_first_not_of("0123456789abcdefABCDEF") == digits.npos) {
            std::from_chars(digits.begin(), digits.end(), byte, 16);
            i += 2;
        }
        plain.push_back(byte);
    }
    if (!user.contains(':')) plain.push_back(':');
    std::string encoded(sodium_base64_encoded_len(plain.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    return sodium_bin2base64(encoded.data(), encoded.size(), plain.data(), plain.size(),
                             sodium_base64_VARIANT_ORIGINAL);
}

}  // namespace

int secret_main(const std::vector<std::string>& arguments) {
    ::prctl(PR_SET_DUMPABLE, 0);
    if (arguments.size() < 2) reject("usage: cordon-inspector secret PART SOURCE...");
    const std::string& part = arguments[0];
    std::string value = value_at({arguments.begin() + 1, arguments.end()});
    if (part.starts_with("header:")) {
        value = header_of(value, part.substr(part.find(':') + 1));
    } else if (part == "basic" && !value.empty()) {
        // That variable is a list, and only its first URL is used.
        if (arguments.back() == "GOPROXY") value = value.substr(0, value.find_first_of(",|"));
        value = basic_of(value, !json::fold_case(arguments.back()).ends_with("_proxy"));
    } else if (part != "whole" && part != "basic") {
        reject("PART is whole, header:NAME or basic");
    }
    if (value.empty()) reject("{} no longer holds this secret; log in again, or set it", arguments[1]);
    return write_all(STDOUT_FILENO, value) ? 0 : 1;
}

}  // namespace cordon::inspector
