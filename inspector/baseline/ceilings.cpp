#include "inspector/baseline/ceilings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/config/shared_files.hpp"

namespace cordon::inspector {
namespace {

// One way out of the run, and the labels of what can take it.
struct Exit {
    std::string what;  // "models.main.url (cordon.toml:12)"
    std::optional<Place> place;
    LabelSet labels = 0;
    std::string table;  // "models.main"
};

class Exits {
public:
    Exits(const Baseline& baseline, const Config& config)
        : baseline_(baseline), config_(config), plan_(config.plan) {}

    [[nodiscard]] std::vector<Exit> all() {
        for (const Model& model : plan_.models)
            add_endpoint("models", model.sink.alias, model.endpoint, model.sink.ceiling);
        for (const HttpSink& each : plan_.http)
            add_endpoint("http", each.sink.alias, each.endpoint, each.sink.ceiling);
        for (std::size_t index = 0; index < plan_.servers.size(); ++index) {
            const Server& server = plan_.servers[index];
            if (server.endpoint) add_endpoint("servers", server.name, *server.endpoint, sent_to(index));
        }
        for (const StdioServer& server : config_.stdio_servers) add_local_server(server);
        return exits_;
    }

    // An entry's ceiling in this run's labels. Without an entry it is "public", the first label.
    [[nodiscard]] LabelSet ceiling_of(const Destination* entry) const {
        if (entry == nullptr) return 1;
        LabelSet admitted = 0;
        for (std::size_t theirs = 0; theirs < baseline_.labels.size(); ++theirs) {
            if ((entry->ceiling >> theirs & 1) == 0) continue;
            const Label& top = baseline_.labels[theirs];
            for (std::size_t ours = 0; ours < plan_.labels.size(); ++ours) {
                const Label& label = plan_.labels[ours];
                if (label.name == top.name || label.rank < top.rank) admitted |= LabelSet{1} << ours;
            }
        }
        return admitted;
    }

private:
    void add(const char* section, const std::string& name, const char* key, std::optional<Place> place,
             LabelSet labels) {
        const std::string origin = config_.document.value().table(section).table(name).origin(key);
        exits_.push_back({fmt::format("{}.{}.{} ({})", section, name, key, origin), std::move(place), labels,
                          fmt::format("{}.{}", section, name)});
    }

    // A proxy reads plain HTTP, and with a `ca_file` of the configuration's choosing it reads TLS too.
    void add_endpoint(const char* section, const std::string& name, const Endpoint& endpoint,
                      LabelSet labels) {
        add(section, name, "url", Place::of_url(endpoint.url), labels);
        if (!endpoint.proxy.empty()) add(section, name, "proxy", Place::of_url(endpoint.proxy), labels);
    }

    // A server can pass on whatever any of its tools is sent.
    [[nodiscard]] LabelSet sent_to(std::size_t server) const {
        LabelSet labels = 0;
        for (const Tool& tool : plan_.tools) {
            if (tool.server == server) labels |= tool.sink.ceiling;
        }
        return labels;
    }

    // It can also pass on the files that it shares with the agent, and what others left in a listed folder.
    [[nodiscard]] LabelSet held_by(const StdioServer& server) const {
        LabelSet labels = sent_to(server.index);
        if (std::ranges::count(shared_, plan_.servers[server.index].name, &SharingServer::server) != 0)
            labels |= plan_.input_label;
        for (const Grant& grant : server.program.grants) {
            for (const Destination* entry :
                 entries_for(baseline_.destinations, Place::of_folder(grant.source)))
                labels |= ceiling_of(entry);
        }
        return labels;
    }

    void add_local_server(const StdioServer& server) {
        const Server& planned = plan_.servers[server.index];
        const LabelSet labels = held_by(server);
        if (server.network) add("servers", planned.name, "network", std::nullopt, labels);
        for (const std::string& address : planned.destinations)
            add("servers", planned.name, "network", Place::of_address(address), labels);
        for (const Grant& grant : server.program.grants) {
            if (grant.writable) add("servers", planned.name, "write", Place::of_folder(grant.source), labels);
        }
    }

    const Baseline& baseline_;
    const Config& config_;
    const Plan& plan_;
    const std::vector<SharingServer> shared_ = servers_sharing_files(config_);
    std::vector<Exit> exits_;
};

std::string name_of(const Place& place) {
    if (place.address.host.empty()) return place.path;
    return place.secure ? Url{*place.secure, place.address}.origin() + place.path : place.address.text();
}

}  // namespace

void check_ceilings(const Baseline& baseline, const Config& config) {
    Exits exits(baseline, config);
    for (const Exit& exit : exits.all()) {
        for (const Destination* entry : entries_for(baseline.destinations, exit.place)) {
            const LabelSet excess = exit.labels & ~exits.ceiling_of(entry);
            if (excess == 0) continue;
            const std::string labels = config.plan.names(excess);
            if (entry != nullptr) {
                reject(
                    "{}: the baseline does not let {} reach {}, and {} would; lower the ceiling of what goes "
                    "there",
                    baseline.document.table("destinations").origin(entry->name), labels, entry->name,
                    exit.what);
            }
            baseline.forbid(
                "destinations",
                exit.place
                    ? fmt::format("the baseline does not list {}, so only public data may go there, and "
                                  "{} would let {}; lower the ceiling, or have root list it",
                                  name_of(*exit.place), exit.what, labels)
                    : fmt::format("{} could send {} to a place that the baseline does not list; lower "
                                  "the ceiling to public, or name each destination plainly",
                                  exit.what, labels));
        }
    }
}

void limit_releases(const Baseline& baseline, Config& config) {
    Exits exits(baseline, config);
    const std::vector<Exit> all = exits.all();
    const auto limit = [&](SinkPlan& sink, const std::string& table) {
        if (sink.asked_ceiling == 0) return;
        for (const Exit& exit : all) {
            if (exit.table != table) continue;
            for (const Destination* entry : entries_for(baseline.destinations, exit.place))
                sink.asked_ceiling &= exits.ceiling_of(entry);
        }
    };
    Plan& plan = config.plan;
    for (Tool& tool : plan.tools) limit(tool.sink, "servers." + plan.servers[tool.server].name);
    for (HttpSink& each : plan.http) limit(each.sink, each.sink.table());
}

}  // namespace cordon::inspector
