// What a secret may look like. A Failure here names the file, variable or command, never its content.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "common/protocol/plan.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"

namespace cordon {

inline constexpr std::size_t max_secret = 16 << 10;

// One line of ASCII, without the blanks around it.
inline std::string clean_secret(const Secret& secret, std::string_view raw) {
    std::string_view text = without_bom(raw);
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    if (!text.empty() && std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
        return std::string(text);
    if (!secret.command.empty())
        reject("{}: {} must print the secret alone, as one line of ASCII", secret.origin, secret.command[0]);
    reject("{}: {}{} must hold the secret alone, as one line of ASCII", secret.origin, secret.file,
           secret.variable);
}

// From a file or a variable.
inline std::string read_secret(const Secret& secret) {
    if (!secret.file.empty()) {
        const auto raw = read_file(AT_FDCWD, secret.file, max_secret);
        if (!raw)
            reject("{}: cannot read {}: {}; put the secret in that file", secret.origin, secret.file,
                   last_error());
        return clean_secret(secret, *raw);
    }
    const char* value = std::getenv(secret.variable.c_str());
    if (value == nullptr)
        reject("{}: the variable {} is not set; export it before the run", secret.origin, secret.variable);
    return clean_secret(secret, value);
}

// Catches what people paste along with a key.
inline void check_key(const SecretHeader& header, std::string_view secret) {
    const bool key = header.prefix == "Bearer " || header.name.ends_with("api-key");
    // "=" may only pad the end.
    if (key && !secret.empty() && secret.find_first_of(" \"'=") <= secret.find_last_not_of('='))
        reject("{}: give the key alone, without quotes, \"Bearer\" or NAME=", header.value.origin);
}

}  // namespace cordon
