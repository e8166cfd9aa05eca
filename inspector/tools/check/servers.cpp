// The pins, and what a rehearsal found.
#include <fmt/ranges.h>

#include <algorithm>

#include "common/protocol/mcp.hpp"
#include "inspector/config/interpreter.hpp"
#include "inspector/runtime/bubblewrap/measure.hpp"
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

// Each on a line of its own, where a launch would stop at the first.
void check_digests(const Config& config, Checklist& list) {
    for (const StdioServer& server : config.stdio_servers) {
        const Server& planned = config.plan.servers[server.index];
        const std::string name = "digest of " + planned.name;
        if (server.unmeasured) {
            list.warn(name, "unmeasured, so any change to it will run; remove that key and run `cordon pin`");
            continue;
        }
        list.attempt(name, [&] {
            const Measured measured = measure(server, planned.name);
            if (measured.sha256 != planned.sha256) {
                refuse("{} has sha256 {}, not the pinned {}; if the change is yours, run `cordon pin`",
                       measured.path.string(), measured.sha256, planned.sha256);
            }
            std::string detail = measured.path.string() + " is as pinned";
            if (is_within(measured.path, "/usr") && is_interpreter(measured.path))
                detail += ", but that is only the interpreter; set `measure` to pin the code that it runs";
            return detail;
        });
    }
}

void check_launch(const Config& config, const Rehearsal& found, Checklist& list) {
    for (const auto& [step, detail] : found.steps) {
        if (!step.starts_with("digest of ")) list.pass(step, detail);
    }
    if (found.failure) {
        return list.fail(found.failure->ending == Ending::bad_configuration ? "policy and keys" : "launch",
                         *found.failure);
    }
    std::size_t grants = config.agent.grants.size();
    for (const StdioServer& server : config.stdio_servers) grants += server.program.grants.size();
    list.pass("granted paths", fmt::format("{}, each tried from inside its sandbox", grants));
    for (const json::Value& mistake : found.mistakes) {
        const std::string text(mistake["text"].string());
        if (mistake["refuses_run"].is_true()) {
            list.fail("policy", {Ending::bad_configuration, text});
        } else {
            list.warn("policy", text);
        }
    }
}

void check_instructions(const Config& config, const Rehearsal& found, Checklist& list) {
    for (std::size_t i = 0; i < found.servers.size(); ++i) {
        if (!found.servers[i]["trouble"].string().empty()) continue;
        const std::string name = "instructions of " + config.plan.servers.at(i).name;
        const std::string_view status = found.servers[i]["instructions"]["status"].string();
        if (status == "pinned") list.pass(name, "as pinned");
        if (status == "unpinned") list.pass(name, "shown to the agent; `cordon pin` would pin them");
        if (status == "needs_pin")
            list.warn(name, "withheld, since they are not pinned and its tools are; run `cordon pin`");
        if (status == "too_large") list.warn(name, "withheld, since they are longer than 64 KiB");
        if (status == "changed")
            list.fail(name,
                      {Ending::refused, "not the pinned ones; if the change is yours, run `cordon pin`"});
    }
}

void check_servers(const Config& config, const Rehearsal& found, Checklist& list) {
    const Plan& plan = config.plan;
    for (std::size_t i = 0; i < found.servers.size(); ++i) {
        const std::string name = "server " + plan.servers.at(i).name;
        if (const std::string fault = server_fault(plan, found, i); !fault.empty()) {
            list.fail(name, {Ending::refused, fault});
        } else if (std::ranges::count(plan.tools, i, &Tool::server) == 0) {
            list.warn(name, "greeted, but no [tools] entry names it; `cordon pin --add-tools` writes them");
        } else {
            list.pass(name, fmt::format("greeted with MCP {}", found.servers[i]["version"].string()));
        }
    }
    for (std::size_t i = 0; i < found.tools.size(); ++i) {
        const Tool& tool = plan.tools.at(i);
        const std::string name = fmt::format("{} {}", info(tool.offer).noun, tool.sink.alias);
        if (const std::string fault = tool_fault(plan, found, i); !fault.empty()) {
            list.fail(name, {Ending::refused, fault});
        } else if (!info(tool.offer).defined) {
            list.pass(name, fmt::format("allows {}", fmt::join(tool.allow, ", ")));
        } else if (tool.offer == mcp::Offer::tool && tool.sink.alias.size() > mcp::max_portable_alias) {
            list.warn(name,
                      "with an agent's prefix, this alias is longer than the 64 characters that providers "
                      "allow; shorten it to 51, and keep the server's own in `name`");
        } else {
            list.pass(name, tool.definition.empty() ? "listed; `cordon pin` would pin its definition"
                                                    : "listed as pinned");
        }
    }
}

}  // namespace cordon::inspector
