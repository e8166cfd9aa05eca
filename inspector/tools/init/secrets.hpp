// What an import may copy. A wrong "secret" costs the operator one `export`, so doubt counts as one.
#pragma once

#include <algorithm>

#include "common/json/json.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

inline bool names_a_secret(std::string_view name) {
    const std::string folded = json::fold_case(name);
    return std::ranges::any_of(
        proc::split("key token secret pass pwd auth credential bearer cookie header dsn", " "),
        [&folded](std::string_view word) { return folded.contains(word); });
}

// A long run of letters and digits that is no word.
inline bool holds_a_token(std::string_view text) {
    return std::ranges::any_of(proc::split(text, " /._-:@=,"), [](std::string_view run) {
        const auto digits = std::ranges::count_if(run, [](char c) { return c >= '0' && c <= '9'; });
        const auto capitals = std::ranges::count_if(run, [](char c) { return c >= 'A' && c <= 'Z'; });
        return run.size() >= 24 || (run.size() >= 16 && digits + capitals > 1) ||
               (run.size() >= 8 && digits > 1);
    });
}

// A URL's user and query, an assignment's value and inline JSON can each be anything.
inline bool may_hold_secret(std::string_view text) {
    const std::size_t colon = text.find(':');
    return holds_a_token(text) || text.find_first_of("?#={$") != text.npos ||
           (colon != text.npos &&
            (text.find('@', colon) != text.npos || names_a_secret(text.substr(0, colon))));
}

// Whether the argument after this one may be a secret.
inline bool introduces_secret(std::string_view argument) {
    return argument.starts_with('-') && !argument.contains('=') &&
           (names_a_secret(argument) || argument == "--pat" ||
            (argument.size() == 2 && std::string_view("pPkKtTHa").contains(argument[1])));
}

// The few values of variables that are plainly settings.
inline bool is_plain_setting(std::string_view name, std::string_view value) {
    const std::string folded = json::fold_case(value);
    return value.empty() || proc::lists("true,false,0,1", folded) ||
           (!names_a_secret(name) &&
            proc::lists("debug,info,warn,warning,error,production,development", folded)) ||
           (proc::lists("PATH,LANG,LC_ALL,TZ", name) && !may_hold_secret(value));
}

}  // namespace cordon::inspector
