#include "inspector/commands/agent.hpp"

#include <fmt/core.h>

#include "inspector/shell_word.hpp"

namespace cordon::inspector {

void add_arguments(Config& config, bool resuming, const std::vector<std::string>& given) {
    const Table agent = config.document.value().table("agent");
    std::vector<std::string>& command = config.agent.command;
    for (const auto& words :
         {resuming ? agent.texts("resume") : std::vector<std::string>(), agent.texts("arguments"), given})
        command.insert(command.end(), words.begin(), words.end());
}

void write_files_first(Config& config) {
    const Table files = config.document.value().table("agent").table("files");
    std::string script;
    int count = 0;
    for (const std::string& name : files.keys()) {
        // Other accounts can read a command line, but not an environment.
        const std::string variable = fmt::format("CORDON_FILE_{}", ++count);
        config.agent.env[variable] = {files.text(name)};
        script += fmt::format(R"(file=$HOME/{0}; [ -d "${{file%/*}}" ] || mkdir -p "${{file%/*}}"; )"
                              R"(printf %s "${1}" >"$file"; unset {1}; )",
                              shell_word(name), variable);
    }
    if (count == 0) return;
    config.agent.command.insert(config.agent.command.begin(),
                                {"/bin/sh", "-ec", script + R"(exec "$@")", "sh"});
}

}  // namespace cordon::inspector
