// cordon selftest
#include <sys/utsname.h>

#include <algorithm>
#include <ctime>

#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/selftest/rig.hpp"

namespace cordon::inspector {
namespace {

constexpr std::array<std::pair<const char*, Colour>, 3> status_words{
    {{"pass", Colour::green}, {"fail", Colour::red}, {"skip", Colour::yellow}}};

json::Value evidence_of(const Rig& rig, const Table& file, const Findings& findings, bool passed) {
    json::Array probes;
    for (const Finding& finding : findings) {
        probes.emplace_back(json::Object{{"id", finding.id},
                                         {"route", finding.route},
                                         {"status", status_words.at(finding.status).first},
                                         {"control_observed", finding.control},
                                         {"detail", finding.detail}});
    }
    utsname host{};
    ::uname(&host);
    std::tm utc{};
    const std::time_t time = std::time(nullptr);
    std::string finished(32, '\0');
    finished.resize(std::strftime(finished.data(), finished.size(), "%FT%TZ", gmtime_r(&time, &utc)));
    return json::Object{{"kind", "cordon-selftest"},
                        {"format", 1},
                        {"passed", passed},
                        {"version", CORDON_VERSION},
                        {"finished", finished},
                        {"config", printable(rig.config.file.string())},
                        {"config_sha256", Sha256().add(file.source()).hex()},
                        {"kernel", std::string(host.release)},
                        {"runtime", rig.config.docker ? "docker" : "bubblewrap"},
                        {"rootless", ::geteuid() != 0},
                        {"memory_enforced", rig.memory_enforced},
                        {"probes", probes}};
}

void show_findings(const Rig& rig, const Findings& findings) {
    say("      {:<16} {:<8} {}", "PROBE", "CONTROL", "OBSERVED FROM OUTSIDE");
    for (const Finding& finding : findings) {
        const auto [word, colour] = status_words.at(finding.status);
        write_all(STDOUT_FILENO, paint(word, colour, wants_colour(STDOUT_FILENO)));
        say("  {:<16} {:<8} {}", finding.id, finding.control ? "seen" : "-", finding.detail);
    }
    const auto count = [&findings](Finding::Status status) {
        return std::ranges::count(findings, status, &Finding::status);
    };
    say("{} passed, {} failed, {} skipped, on {}{}.{}", count(Finding::pass), count(Finding::fail),
        count(Finding::skip), rig.config.docker ? "Docker" : "bubblewrap",
        rig.memory_enforced ? "" : " with memory unenforced",
        count(Finding::fail) == 0 ? "" : " Give this host no confidential data until you know why.");
}

}  // namespace

int selftest_command(const Options& options) {
    const Table file = Table::load(options.config);
    const Config config = read_config(file, options.config, Pins::optional);
    Rig rig(config);
    Findings findings;
    try {
        probe_exits(rig, findings);
        probe_core_dumps(rig, findings);
        probe_container_log(rig, findings);
        probe_supervision(rig, findings);
    } catch (const Failure& failure) {
        if (failure.ending == Ending::stopped) throw;
        findings.push_back({"run", "setup", Finding::fail, false, failure.message + "; see `cordon check`"});
    }
    if (!rig.clean()) {
        findings.push_back({"cleanup", "setup", Finding::fail, false,
                            "a cgroup, a container or the image cordon-selftest may remain; remove it"});
    }
    const bool passed = std::ranges::count(findings, Finding::fail, &Finding::status) == 0;
    if (options.json) {
        say("{}", json::dump(evidence_of(rig, file, findings, passed)));
    } else {
        show_findings(rig, findings);
    }
    return passed ? 0 : 1;
}

}  // namespace cordon::inspector
