#include "inspector/workspace/locks.hpp"

#include <set>
#include <string>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/plumbing.hpp"
#include "inspector/workspace/roles.hpp"

namespace cordon::inspector {

// The reader sees the project on the host, and not what a resumed run has written, since that is the agent's.
void add_locks(Run& run, Plumbing& plumbing) {
    const Config& config = run.config;
    std::set<Registry> registries;
    for (const HttpSink& sink : config.plan.http) registries.insert(sink.endpoint.registry);
    registries.erase(Registry::none);
    if (registries.empty() || !config.plan.workspace) return;

    OwnersRole role("locks", acting_owner(config.workspace.path));
    role.add("project", config.workspace.path.string());
    role.add_each("exclude", config.workspace.exclude);
    for (const Registry registry : registries) role.add("registry", word_for(registry));
    Fd leads = make_memory_file();
    const Fd trouble = make_memory_file();
    role.slots.lend(STDOUT_FILENO, leads.get());
    role.slots.lend(STDERR_FILENO, trouble.get());
    const int status = role.run(&run.waiter);
    for (const int file : {leads.get(), trouble.get()})
        must(::lseek(file, 0, SEEK_SET), "rewind a memory file");
    const std::string said = visible(read_all(trouble.get(), 8 << 10).value_or(""));
    if (status != 0)
        refuse("cannot read the lock files: {}", said.empty() ? "their reader was killed" : said);
    if (!said.empty()) {
        plumbing.notices.push_back(
            said +
            ": unreadable, malformed or over 64 MiB, so each package that is locked there needs approval");
    }
    plumbing.guard.give(gatewayd_slot::locks, std::move(leads));
}

}  // namespace cordon::inspector
