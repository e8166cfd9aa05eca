#include "inspector/admit/addresses.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "common/http/bundles.hpp"
#include "common/protocol/addresses.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/plumbing.hpp"
#include "inspector/config/http.hpp"
#include "inspector/config/network.hpp"
#include "inspector/config/packages.hpp"
#include "inspector/runtime/bubblewrap/system.hpp"
#include "inspector/runtime/listen.hpp"

namespace cordon::inspector {
namespace {

// Files that are mounted into the sandbox. A mount outlasts its source's name, so they go once it is built.
class GeneratedFiles {
public:
    explicit GeneratedFiles(const fs::path& run) : folder_(fs::canonical(run) / "handouts") {
        must(::mkdir(folder_.c_str(), 0755), "make a folder for the sandbox's certificate");
    }
    GeneratedFiles(const GeneratedFiles&) = delete;
    GeneratedFiles& operator=(const GeneratedFiles&) = delete;
    ~GeneratedFiles() {
        std::error_code left_for_prune;
        fs::remove_all(folder_, left_for_prune);
    }

    void show(Program& agent, const fs::path& target, std::string_view text) const {
        const fs::path source = folder_ / target.filename();
        const Fd file(::open(source.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
        const bool written = file && write_all(file.get(), text) && ::fchmod(file.get(), 0444) == 0;
        must(written ? 0 : -1, "write the sandbox's certificate");
        agent.grants.push_back({.source = source, .target = target, .origin = "[http]"});
    }

private:
    fs::path folder_;
};

// In another process, so that the inspector needs no TLS library. Returns the certificate.
std::string make_authority(Run& run, Plumbing& plumbing) {
    Fd key = make_memory_file(), certificate = make_memory_file();
    Command command{.argv = {sibling("cordon-bridge"), "authority"}};
    command.slots.lend(addresses::authority_slot::key, key.get());
    command.slots.lend(addresses::authority_slot::certificate, certificate.get());
    Process maker(command);
    run.waiter.await(maker.pidfd());
    if (maker.status() != 0) refuse("OpenSSL could not make a certificate for the sandbox");
    std::string text = content_of(certificate);
    plumbing.bridge.give(addresses::slot::key, make_memory_file(content_of(key)));
    plumbing.bridge.give(addresses::slot::certificate, make_memory_file(text));
    return text;
}

// For the clients that heed no variable, such as wget, and those whose environment has been cleared.
void extend_system_bundle(const GeneratedFiles& generated, Program& agent, const std::string& certificate) {
    for (const char* path : http::system_bundles) {
        std::error_code absent;
        const fs::path real = fs::canonical(path, absent);
        const auto holds = [&real](const fs::path& folder) { return is_within(real, folder); };
        if (absent || std::ranges::none_of(system_paths(), holds)) continue;
        // What the operator put there stays.
        if (std::ranges::any_of(agent.grants, holds, &Grant::target)) return;
        if (const auto others = read_file(AT_FDCWD, real, http::max_bundle))
            generated.show(agent, real, certificate + *others);
        return;
    }
}

std::vector<Address> addresses_to_listen_on(const std::vector<HttpSink>& sinks) {
    const std::string named = fmt::format("{}", fmt::join(addresses::of_every_name, "."));
    // These two are open in any case, so that a request to another host is told why it fails.
    std::vector<Address> all{{named, 80}, {named, 443}};
    for (const HttpSink& sink : sinks) {
        const Address outside = parse_url(sink.endpoint.url).value().address;
        const Address inside{fixed_address_of(outside.host).value_or(named), outside.port};
        const bool taken =
            inside == Address{"127.0.0.1", loopback_port} || std::ranges::count(all, inside) != 0;
        if (!taken) all.push_back(inside);
    }
    return all;
}

void listen_for_sinks(Run& run, Plumbing& plumbing) {
    Slots& bridge = plumbing.bridge;
    std::string urls;
    for (const HttpSink& sink : run.config.plan.http) urls += sink.endpoint.url + '\n';
    bridge.give(addresses::slot::urls, make_memory_file(urls));
    const pid_t sandbox = run.agent->pid();
    bridge.give(addresses::slot::resolver,
                std::move(listen_inside(sandbox, {{"127.0.0.1", 53}}, SOCK_DGRAM).front()));
    int slot = addresses::slot::first_listener;
    for (Fd& listener : listen_inside(sandbox, addresses_to_listen_on(run.config.plan.http)))
        bridge.give(slot++, std::move(listener));
}

}  // namespace

void add_addresses(Run& run, Plumbing& plumbing) {
    // A mutant that shares the host's network must not listen there.
    if (run.config.plan.http.empty() || MUTATED(network)) return;
    const std::string certificate = make_authority(run, plumbing);
    auto generated = std::make_unique<GeneratedFiles>(run.folder.path);
    Program& agent = run.config.agent;
    generated->show(agent, authority_path, certificate);
    if (agent.env.contains(cargo_mirror::variable))
        generated->show(agent, cargo_mirror::path, cargo_mirror::text);
    if (!run.config.docker) {
        generated->show(agent, "/etc/resolv.conf", "nameserver 127.0.0.1\n");
        extend_system_bundle(*generated, agent, certificate);
    }
    plumbing.with_agent.emplace_back([&run, &plumbing, mounted = std::move(generated)]() mutable {
        mounted.reset();
        listen_for_sinks(run, plumbing);
    });
}

}  // namespace cordon::inspector
