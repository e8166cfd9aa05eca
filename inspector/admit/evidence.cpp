#include "inspector/admit/evidence.hpp"

#include <sys/stat.h>

#include "common/text/failure.hpp"
#include "inspector/admit/facts.hpp"
#include "inspector/admit/launch.hpp"

namespace cordon::inspector {
namespace {

// Leaves the file's offset alone: that is how far the guard has read.
void append_facts(int file, std::string_view lines) {
    struct stat about{};
    must(::fstat(file, &about), "describe the run");
    if (::pwrite(file, lines.data(), lines.size(), about.st_size) != static_cast<ssize_t>(lines.size()))
        refuse("cannot describe the run: {}", last_error());
}

}  // namespace

void add_evidence(Launch& run) {
    const Config& config = run.config;
    if (config.plan.rehearsal) return;
    if (config.plan.transcript)
        run.plumbing.guard.give(gatewayd_slot::transcript, run.folder.create_released("transcript"));

    Fd facts = make_memory_file(describe_configuration(config));
    const int file = facts.get();
    run.plumbing.guard.lend(gatewayd_slot::facts, file);
    run.plumbing.with_servers.emplace_back([&run, file] {
        auto configured = run.config.stdio_servers.begin();
        for (const Bubblewrap& server : run.servers) {
            const std::string& name = run.config.plan.servers[configured++->index].name;
            append_facts(file, describe_sandbox("server " + name, server.seen()));
        }
    });
    run.plumbing.with_agent.emplace_back([&run, kept = std::move(facts)] {
        append_facts(kept.get(), describe_sandbox("agent", run.agent->seen()));
    });
}

}  // namespace cordon::inspector
