#include "inspector/admit/evidence.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/facts.hpp"
#include "inspector/admit/plumbing.hpp"
#include "inspector/baseline/baseline.hpp"

namespace cordon::inspector {
namespace {

// Leaves the file's offset alone: that is how far the guard has read.
void append_facts(int file, std::string_view lines) {
    struct stat about{};
    must(::fstat(file, &about), "describe the run");
    if (::pwrite(file, lines.data(), lines.size(), about.st_size) != static_cast<ssize_t>(lines.size()))
        refuse("cannot describe the run: {}", last_error());
}

// Whose run this is. The report and the chain both have it, so that `verify` can hold one to the other.
json::Object describe_origin(const Config& config) {
    utsname host{};
    must(::uname(&host), "learn this host's name");
    json::Object tags;
    for (const auto& [key, value] : config.tags) tags.push_back({key, value});
    json::Object origin{{"host", host.nodename[0] == 0 ? "(none)" : printable(host.nodename)},
                        {"account", config.plan.account},
                        {"tags", tags}};
    if (!config.baseline) return origin;
    origin.push_back({"baseline_sha256", config.baseline->sha256});
    if (!config.baseline->policy_sha256.empty())
        origin.push_back({"baseline_policy_sha256", config.baseline->policy_sha256});
    return origin;
}

}  // namespace

void add_evidence(Run& run, Plumbing& plumbing) {
    const Config& config = run.config;
    if (config.plan.transcript)
        plumbing.guard.give(gatewayd_slot::transcript, run.folder.create_released("transcript"));

    const json::Object origin = describe_origin(config);
    for (const auto& [key, value] : origin) run.report.set(key, value);
    Fd facts = make_memory_file(describe_configuration(config, origin));
    const int file = facts.get();
    plumbing.guard.lend(gatewayd_slot::facts, file);
    plumbing.with_servers.emplace_back([&run, file] {
        auto configured = run.config.stdio_servers.begin();
        for (const Bubblewrap& server : run.servers) {
            const std::string& name = run.config.plan.servers[configured++->index].name;
            append_facts(file, describe_sandbox("server " + name, server.seen()));
        }
    });
    plumbing.with_agent.emplace_back([&run, kept = std::move(facts)] {
        append_facts(kept.get(), describe_sandbox("agent", run.agent->seen()));
    });
}

}  // namespace cordon::inspector
