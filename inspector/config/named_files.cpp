#include "inspector/config/named_files.hpp"

#include <unistd.h>

#include "inspector/baseline/baseline.hpp"
#include "inspector/config/secret_command.hpp"

namespace cordon::inspector {
namespace {

using Kind = NamedFile::Kind;

void add_secret(std::vector<NamedFile>& files, const Secret& secret) {
    files.push_back({secret.file, Kind::secret, "a key file"});
    // The command runs outside every sandbox. Any of its words may be its script, or the key's own file.
    for (const fs::path& path : files_of_command(secret)) {
        std::error_code absent;
        if (!fs::is_regular_file(path, absent)) continue;
        files.push_back({path, Kind::rule, "a secret's command"});
        if (::access(path.c_str(), X_OK) != 0 && !is_within(path.lexically_normal(), "/usr"))
            files.push_back({path, Kind::secret, "a key file"});
    }
}

}  // namespace

std::vector<NamedFile> named_files(const Config& config) {
    std::vector<NamedFile> files{{config.file, Kind::rule, "the configuration"},
                                 {config.parameters_file, Kind::rule, "the parameters"},
                                 {config.recipient_file, Kind::rule, "the auditor's key"},
                                 {config.sign_key, Kind::secret, "the signing key"}};
    if (!config.sign_key.empty())
        files.push_back({config.sign_key.string() + ".pub", Kind::rule, "the public key"});
    for (const std::string& file : config.plan.policy_files.value_or(std::vector<std::string>()))
        files.push_back({file, Kind::rule, "a policy"});
    if (config.baseline) files.push_back({baseline_path, Kind::rule, "the organisation's baseline"});
    for (const BaselinePlan::PolicyFile& file : config.plan.baseline.policy)
        files.push_back({file.path, Kind::rule, "the organisation's policy"});
    for (const Endpoint* endpoint : config.plan.endpoints()) {
        files.push_back({endpoint->ca_file, Kind::rule, "a CA file"});
        for (const SecretHeader& header : endpoint->headers) add_secret(files, header.value);
        if (endpoint->oauth) add_secret(files, endpoint->oauth->client_secret);
    }
    for (const Grant& view : config.agent.grants)
        files.push_back({view.source, Kind::code, "a file of the agent's"});
    for (const StdioServer& server : config.stdio_servers) {
        files.push_back({server.measure, Kind::code, "a server's program"});
        for (const std::string& word : server.program.command) {
            std::error_code absent;
            const fs::path path = server.program.workdir / word;
            if (fs::is_regular_file(path, absent)) files.push_back({path, Kind::code, "a server's program"});
        }
        for (const auto& [name, value] : server.program.env) add_secret(files, value.secret);
    }
    std::erase_if(files, [](const NamedFile& file) { return file.path.empty(); });
    return files;
}

}  // namespace cordon::inspector
