#include "gatewayd/guard/rehearsal.hpp"

#include <sys/stat.h>

#include "common/protocol/finding.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/guard/mistakes.hpp"
#include "gatewayd/guard/session.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {
namespace {

// The last lines in a memory file.
json::Array last_lines(int file) {
    constexpr off_t tail = 64 << 10;
    constexpr std::size_t max_lines = 20, max_line = 300;
    struct stat about{};
    std::string text(tail, '\0');
    if (::fstat(file, &about) != 0) return {};
    text.resize(
        std::max<ssize_t>(::pread(file, text.data(), tail, std::max<off_t>(about.st_size - tail, 0)), 0));
    json::Array lines;
    for (std::size_t start = 0; start < text.size();) {
        const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
        if (end > start) lines.emplace_back(text.substr(start, std::min(end - start, max_line)));
        if (lines.size() > max_lines) lines.erase(lines.begin());
        start = end + 1;
    }
    return lines;
}

// The end of each server's stderr, in the plan's order.
json::Array last_errors(const Plan& plan) {
    json::Array all;
    int slot = gatewayd_slot::first_server_stderr;
    for (const Server& server : plan.servers)
        all.emplace_back(server.endpoint ? json::Array{} : last_lines(slot++));
    return all;
}

void add_records(std::vector<Finding>& records, std::string_view name, const json::Value& value) {
    using Kind = Finding::Kind;
    Finding record;
    record.name_size =
        static_cast<std::uint8_t>(printable(name).copy(record.name.data(), record.name.size()));
    if (value.is_string()) {
        const std::string text = printable(value.string());
        record.kind = Kind::text;
        std::size_t done = 0;
        do {
            record.text_size =
                static_cast<std::uint8_t>(text.copy(record.text.data(), record.text.size(), done));
            records.push_back(record);
            record.kind = Kind::more_text;
            done += record.text_size;
        } while (done < text.size());
        return;
    }
    if (value.is_bool()) record.kind = value.is_true() ? Kind::yes : Kind::no;
    if (value.is_number()) record.kind = Kind::number;
    if (value.is_array()) record.kind = Kind::list;
    if (value.is_object()) record.kind = Kind::group;
    record.number = value.integer().value_or(0);
    records.push_back(record);
    for (const json::Value& item : value.array()) add_records(records, "", item);
    for (const json::Member& member : value.object()) add_records(records, member.key, member.value);
    if (value.is_array() || value.is_object()) records.push_back({.kind = Kind::end});
}

json::Value describe(const Plan& plan, const Policy& policy, const Tools& tools) {
    json::Array servers;
    for (const mcp::Client& client : tools.clients()) {
        const Instructions& given = tools.instructions(servers.size());
        const json::Value instructions =
            json::Object{{"status", given.status},
                         {"digest", given.digest},
                         {"text", given.status == "too_large" ? "" : client.instructions()}};
        servers.emplace_back(json::Object{
            {"version", client.version()}, {"trouble", client.trouble()}, {"instructions", instructions}});
    }
    json::Array listed;
    for (std::size_t i = 0; i < plan.tools.size(); ++i) {
        listed.emplace_back(json::Object{{"closed", tools.catalog().closed(i)},
                                         {"digest", tools.catalog().last_seen(i)},
                                         {"text", mcp::as_text(tools.catalog().definition(i))}});
    }
    json::Array mistakes;
    for (const Mistake& mistake : review_policy(plan, policy, &tools.catalog()))
        mistakes.emplace_back(json::Object{{"text", mistake.text}, {"refuses_run", mistake.refuses_run}});
    return json::Object{{"servers", servers},
                        {"stderr", last_errors(plan)},
                        {"tools", listed},
                        {"unaliased", tools.catalog().unaliased()},
                        {"asked", asked_by_rule(plan, policy)},
                        {"mistakes", mistakes}};
}

// Writes to the result's slot as Finding records, with every text made printable.
void hand_over(const json::Value& findings) {
    std::vector<Finding> records;
    add_records(records, "", findings);
    write_all(gatewayd_slot::result,
              {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Finding)});
}

std::optional<Failure> describe_servers(const Guard& guard, const Tools& tools) {
    hand_over(describe(guard.plan, guard.policy, tools));
    return std::nullopt;
}

void hand_over_failure(std::string_view message) {
    hand_over(json::Object{{"error", message}});
}

}  // namespace

const Parts rehearsal_parts{.prepare = [](Session& session) { session.tools().keep_unaliased(); },
                            .review_servers = describe_servers,
                            .report_failure = hand_over_failure,
                            .admits_input = false};

void remove_outputs(Plan& plan) {
    plan.transcript.reset();
    plan.telemetry.reset();
    for (Server& server : plan.servers) server.show_stderr = false;
}

}  // namespace cordon::gatewayd
