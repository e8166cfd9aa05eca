// The one list of the files that a configuration names. No output overwrites one, no sandbox is shown a
// secret, no server may rewrite a rule, and `apply` changes none without --allow.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

struct NamedFile {
    enum class Kind : std::uint8_t {
        rule,  // It sets the terms of a run.
        secret,
        code,  // It runs, or is shown to what runs.
    };
    fs::path path;
    Kind kind;
    std::string_view what;  // For messages, such as "a policy".
};

[[nodiscard]] std::vector<NamedFile> named_files(const Config& config);

}  // namespace cordon::inspector
