// What no grant may cover. Refusing is simpler to trust than hiding a file inside a shown folder.
#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/config/config.hpp"
#include "inspector/config/credentials.hpp"
#include "inspector/config/named_files.hpp"
#include "inspector/runtime/bubblewrap/system.hpp"

namespace cordon::inspector {
namespace {

void check_grants(std::vector<Grant> grants, const fs::path& kept, std::string_view what,
                  std::string_view whom) {
    if (kept.empty()) return;
    std::error_code unreadable;  // Whoever opens it reports that.
    const fs::path real = fs::weakly_canonical(kept, unreadable);
    for (const fs::path& shown : system_paths()) {
        if (is_within(real, shown)) grants.push_back({.source = shown, .origin = "every sandbox"});
    }
    for (const Grant& grant : grants) {
        if (is_within(real, grant.source) || fs::equivalent(real, grant.source, unreadable)) {
            reject("{}: {} would show {} ({}) to {}; move it elsewhere, or show a narrower path",
                   grant.origin, grant.source.string(), what, real.string(), whom);
        }
    }
}

// The path itself if it lies in one of the state's run folders; else nothing.
fs::path run_around(const fs::path& path, const fs::path& state) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(state, unreadable);
    if (path == real || !is_within(path, real)) return {};
    return fs::exists(real / *path.lexically_relative(real).begin() / "report.json", unreadable) ? path
                                                                                                 : fs::path();
}

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
    return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<Grant> all_grants(const Config& config) {
    std::vector<Grant> grants = config.agent.grants;
    for (const StdioServer& server : config.stdio_servers)
        grants.insert(grants.end(), server.program.grants.begin(), server.program.grants.end());
    return grants;
}

void check_exposure(const Config& config, const fs::path& state, const Streams& streams) {
    std::vector<fs::path> rules, key_files;
    for (const NamedFile& file : named_files(config)) {
        if (file.kind == NamedFile::Kind::rule) rules.push_back(file.path);
        if (file.kind == NamedFile::Kind::secret) key_files.push_back(file.path);
    }
    const auto check = [&](const std::vector<Grant>& grants, std::string_view whom) {
        check_grants(grants, state, "the state folder", whom);
        for (const Grant& grant : grants)
            check_grants({grant}, run_around(grant.source, state), "a run's folder", whom);
        for (const fs::path& file : key_files) check_grants(grants, file, "a key file", whom);
    };
    check(config.agent.grants, "the agent");
    check_not_shown(config.workspace, state, "the state folder");
    check_not_shown(config.workspace, run_around(config.workspace.path, state), "a run's folder");
    for (const fs::path& file : key_files) check_not_shown(config.workspace, file, "a key file");
    for (const StdioServer& server : config.stdio_servers) {
        const std::string whom = "server " + config.plan.servers[server.index].name;
        std::vector<Grant> grants = server.program.grants;
        std::error_code missing;  // Measuring reports that.
        grants.push_back({.source = fs::canonical(server.measure, missing), .origin = config.file});
        check(grants, whom);
        check_grants(grants, streams.input, "the input", whom);
        check_grants(grants, streams.output, "the run's stdout", whom);
        check_grants(grants, streams.errors, "the run's stderr", whom);
        // Through such a server an agent could set the ceilings of its next run.
        for (const Grant& grant : grants) {
            for (const fs::path& file : rules) {
                if (!grant.writable || !is_within(fs::weakly_canonical(file, missing), grant.source))
                    continue;
                reject("{}: {} could rewrite {}; let it write to a folder of its own", grant.origin, whom,
                       file.string());
            }
        }
    }
    check_credentials(config, state);
}

}  // namespace cordon::inspector
