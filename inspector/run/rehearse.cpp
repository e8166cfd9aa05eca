#include "inspector/run/rehearse.hpp"

#include <fcntl.h>

#include "inspector/run/supervise.hpp"

namespace cordon::inspector {

Rehearsal rehearse(Config config, const fs::path& state) {
    config.plan.rehearsal = true;
    const Fd findings = make_memory_file();
    Launch run(std::move(config), state, open_null(), Fd(::fcntl(findings.get(), F_DUPFD_CLOEXEC, 3)));
    Rehearsal rehearsal;
    run.on_step = [&rehearsal](std::string_view step, std::string_view detail) {
        rehearsal.steps.emplace_back(step, detail);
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

    const json::Value found = json::parse(content_of(findings)).value_or(json::Value());
    rehearsal.servers = found["servers"].array();
    rehearsal.tools = found["tools"].array();
    rehearsal.unpermitted = found["unpermitted"].array();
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
