// Where hidden text can be written to a server, and come back without its label or its distrust.
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "common/text/url.hpp"
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {
namespace {

struct Located {
    const SinkPlan* sink;
    std::string store;  // Sinks of one server, or of one host, are taken to share their data.
};

std::string host_of(const Endpoint& endpoint) {
    const auto url = parse_url(endpoint.url);
    return url ? url->address.text() : endpoint.url;
}

std::vector<Located> locate_sinks(const Plan& plan) {
    std::vector<Located> all;
    all.reserve(plan.tools.size() + plan.http.size());
    for (const Tool& tool : plan.tools) {
        const Server& server = plan.servers.at(tool.server);
        all.push_back({&tool.sink, server.endpoint ? host_of(*server.endpoint) : "server " + server.name});
    }
    for (const HttpSink& each : plan.http) all.push_back({&each.sink, host_of(each.endpoint)});
    return all;
}

// Whether text with these labels could reach the agent from this sink, and leave the run trusted or lower.
bool launders(const SinkPlan& reader, LabelSet written, const Plan& plan) {
    if (reader.hiding && !reader.hiding->show.empty()) return true;
    LabelSet covered = reader.label | plan.input_label;
    for (std::size_t high = 0; high < plan.labels.size(); ++high) {
        for (std::size_t low = 0; low < plan.labels.size() && (covered >> high & 1) != 0; ++low) {
            if (plan.labels[low].rank < plan.labels[high].rank) covered |= LabelSet{1} << low;
        }
    }
    return reader.trusted || !admits(covered, written);
}

}  // namespace

void check_hidden_values(const Config& config, Checklist& list) {
    const Plan& plan = config.plan;
    const std::vector<Located> sinks = locate_sinks(plan);
    const LabelSet hidden = plan.hidden_labels();
    for (const auto& [writer, store] : sinks) {
        const std::string name = "hidden values in " + writer->alias;
        if (writer->hiding && !plan.reveal)
            list.warn(name, "the agent can neither ask about them nor reveal them; add [hidden]");
        if (writer->takes.empty()) continue;
        if (hidden == 0) {
            list.warn(name, "it has `takes`, but no sink has `show` or `hide`, so there are no handles");
            continue;
        }
        std::vector<std::string> readers;
        for (const auto& [reader, its_store] : sinks) {
            if (its_store == store && launders(*reader, hidden & writer->ceiling, plan))
                readers.push_back(reader->alias);
        }
        if (readers.empty()) {
            list.pass(name, fmt::format("it takes them in {}", fmt::join(writer->takes, ", ")));
            continue;
        }
        list.warn(name, fmt::format("text written to {} could be read back as shown, through {}; see that no "
                                    "`show`, `trusted` or lower `label` there covers what is written",
                                    store, fmt::join(readers, ", ")));
    }
}

}  // namespace cordon::inspector
