// What an import may copy. A wrong "secret" costs the operator one `export`, so doubt counts as one.
#pragma once

#include <algorithm>

#include "common/json/json.hpp"
#include "inspector/tools/init/needs.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

// In lower case, cut at its punctuation.
inline bool has_word_of(std::string_view name, std::string_view words) {
    const std::string folded = json::fold_case(name);
    return std::ranges::any_of(proc::split(folded, "-_. "),
                               [words](std::string_view word) { return proc::lists(words, word); });
}

inline bool names_a_secret(std::string_view name) {
    const std::string folded = json::fold_case(name);
    return has_word_of(name, "pw,pat,pin,otp,sk,sig") ||
           std::ranges::any_of(
               proc::split("key token secret pass pwd auth cred bearer cookie header dsn jwt", " "),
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

// No list of options that take a secret is ever complete, so this lists those that plainly take none.
inline bool takes_a_setting(std::string_view option) {
    return !names_a_secret(option) &&
           (proc::lists("-m,-c,-lc,-ec", option) ||
            has_word_of(option,
                        "port,host,hostname,transport,mode,level,timezone,tz,locale,lang,region,format,"
                        "timeout,dir,directory,path,root,file,config,browser,tools,toolsets,url"));
}

// An argument that no option names, as in `server.py USER PASSWORD`. Only its looks can clear it.
inline bool is_plain_operand(std::string_view word) {
    const std::string_view subcommands = "run,serve,server,start,main,exec,tool,mcp,mcp-server,stdio,http";
    return word.empty() || word.find_first_of("-/.~") == 0 || word.contains("://") || is_script_name(word) ||
           proc::lists(subcommands, word);
}

inline bool awaits_a_value(std::string_view argument) {
    return argument.starts_with('-') && argument != "--" && !argument.contains('=');
}

// Whether `value`, which follows this argument or its "=", may be a secret.
inline bool introduces_secret(std::string_view argument, std::string_view value) {
    if (!awaits_a_value(argument)) return !is_plain_operand(value);
    if (takes_a_setting(argument)) return false;
    const bool named = names_a_secret(argument) ||
                       (argument.size() == 2 && std::string_view("pPkKtTHa").contains(argument[1]));
    return named ||
           !(value.starts_with('-') || value.starts_with("http://") || value.starts_with("https://") ||
             proc::lists("true,false,0,1,stdio", json::fold_case(value)));
}

// As in `-pVALUE`, or in the text of `sh -c`, where one argument holds an option and its value.
inline bool embeds_secret(std::string_view argument) {
    const auto words = proc::split(argument, " \t\n");
    bool after_script = false;  // Up to there, a bare word is more likely a command than an argument.
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::string_view word = words[i];
        const bool is_long_option = takes_a_setting(word) || has_word_of(word, "pw,pwd,password,key,token");
        if (word.size() > 2 && word[0] == '-' && std::string_view("pPkKtT").contains(word[1]) &&
            !is_long_option)
            return true;
        if (word.find_first_of("&|;<>") != word.npos && !awaits_a_value(i > 0 ? words[i - 1] : ""))
            after_script = false;
        if (i > 0 && (after_script || awaits_a_value(words[i - 1])) &&
            introduces_secret(words[i - 1], word) &&
            (names_a_secret(words[i - 1]) || word.find_first_of("/.") == word.npos))
            return true;
        after_script = after_script || is_script_name(word);
    }
    return false;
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
