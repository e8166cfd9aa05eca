#pragma once

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "common/protocol/plan.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"

namespace cordon {

// One line of ASCII, without the blanks around it. A Failure names the file or variable, never its content.
inline std::string read_secret(const Secret& secret) {
    std::optional<std::string> raw;
    if (!secret.file.empty()) {
        raw = read_file(AT_FDCWD, secret.file, 16 << 10);
        if (!raw)
            reject("{}: cannot read {}: {}; put the secret in that file", secret.origin, secret.file,
                   last_error());
    } else if (const char* value = std::getenv(secret.variable.c_str())) {
        raw = value;
    } else {
        reject("{}: the variable {} is not set; export it before the run", secret.origin, secret.variable);
    }
    std::string_view text = without_bom(*raw);
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    if (text.empty() || !std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
        reject("{}: {}{} must hold the secret alone, as one line of ASCII", secret.origin, secret.file,
               secret.variable);
    }
    return std::string(text);
}

}  // namespace cordon
