#include "inspector/admit/rehearse.hpp"

#include <fcntl.h>

#include <span>

#include "common/text/printable.hpp"
#include "inspector/supervise/supervise.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

std::string server_fault(const Plan& plan, const Rehearsal& found, std::size_t server) {
    const Server& planned = plan.servers.at(server);
    const std::string_view trouble = found.servers.at(server)["trouble"].string();
    if (trouble.empty()) return "";
    std::string message =
        fmt::format("{}; check its {}", trouble,
                    planned.endpoint ? "url and headers" : "command and its read, write and network keys");
    if (const auto errors = found.server_errors.find(planned.name); errors != found.server_errors.end()) {
        const auto lines = proc::split(errors->second, "\r\n");
        for (const std::string_view line : std::span(lines).last(std::min<std::size_t>(lines.size(), 20)))
            message += "\n      | " + printable(line.substr(0, 300));
    }
    return message;
}

std::string tool_fault(const Plan& plan, const Rehearsal& found, std::size_t tool) {
    const Tool& planned = plan.tools.at(tool);
    const std::string_view closed = found.tools.at(tool)["closed"].string();
    if (closed.empty()) return "";
    if (closed == "changed")
        return "its definition is not the pinned one; if the change is yours, run `cordon pin`";
    if (closed == "unlisted") return "its server did not list its tools; mend the server first";
    if (closed != "missing")
        return "its server lists it twice, or with invalid header annotations; mend the server";
    Words offered;
    for (const json::Value& other : found.unaliased) {
        if (other["server"].integer() == planned.server) offered.push_back(other["name"].string());
    }
    return fmt::format("its server lists no tool \"{}\"; {}", planned.sink.name,
                       offered.empty() ? "correct its name" : suggest(planned.sink.name, offered));
}

Rehearsal rehearse(Config config, const fs::path& state) {
    config.plan.rehearsal = true;
    const Fd findings = make_memory_file();
    Launch run(std::move(config), state, open_null(), Fd(::fcntl(findings.get(), F_DUPFD_CLOEXEC, 3)));
    Rehearsal rehearsal;
    run.on_step = [&rehearsal](std::string_view step, std::string_view detail) {
        rehearsal.steps.emplace_back(step, detail);
    };
    run.site.on_unreadable = [&rehearsal](std::string text) {
        rehearsal.unreadable.push_back(std::move(text));
    };
    try {
        run.build();
    } catch (const Failure& failure) {
        rehearsal.failure = failure;
    }
    const Ending why = conclude(run, rehearsal.failure ? rehearsal.failure->ending : Ending::stopped);
    if (why == Ending::cleanup_failed) {
        rehearsal.failure = Failure{why, ""};
    } else {
        std::error_code kept;
        fs::remove_all(run.folder.path, kept);
    }

    ::lseek(findings.get(), 0, SEEK_SET);
    const json::Value found =
        json::parse(read_all(findings.get(), 16 << 20).value_or("")).value_or(json::Value());
    rehearsal.servers = found["servers"].array();
    rehearsal.tools = found["tools"].array();
    rehearsal.unaliased = found["unaliased"].array();
    rehearsal.doubts = found["doubts"].array();
    if (rehearsal.failure && rehearsal.failure->message.empty()) {
        rehearsal.failure->message =
            found["error"].is_string() ? found["error"].string() : info(rehearsal.failure->ending).advice;
    }
    for (std::size_t i = 0; i < run.server_errors.size(); ++i) {
        rehearsal.server_errors[run.config.plan.servers[run.config.stdio_servers[i].index].name] =
            content_of(run.server_errors[i]);
    }
    return rehearsal;
}

}  // namespace cordon::inspector
