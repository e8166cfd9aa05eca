#include "inspector/workspace/survey.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/files/records.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/baseline/baseline.hpp"
#include "inspector/workspace/roles.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t secrets_to_name = 8;

void add_earlier_work(const Resumed& resumed, OwnersRole& role) {
    if (!resumed.changes) return;
    if (!has_baseline(resumed.run)) {
        role.slots.give(STDIN_FILENO, open_stored(resumed.run, patch_name));
        return role.add("patch");
    }
    role.add_folder("earlier", store_of(resumed.run), true);
    role.add("cut", read_progress(resumed.run)["cut_from"].digits());
}

[[noreturn]] void explain_failure(int status, std::string cause, const Config& config, const Layers& layers) {
    using workspace::Outcome;
    const std::string earlier = config.resumed.run.filename();
    if (status == std::to_underlying(Outcome::conflict)) {
        reject(
            "you have changed what run {0} changed; `cordon apply {0}` names the files, and after "
            "`--markers` or "
            "`cordon discard {0}` it can be resumed",
            earlier);
    }
    if (status == std::to_underlying(Outcome::no_room) && layers.kind != Layers::Kind::disk) {
        refuse(
            "{} does not fit in workspace.size, or the state folder's disk is full; raise it, or exclude "
            "large folders",
            layers.kind == Layers::Kind::copy ? "a copy of " + config.workspace.path.string()
                                              : "the workspace");
    }
    cause = cause.substr(cause.starts_with("cordon: ") ? std::strlen("cordon: ") : 0);
    refuse("cannot prepare the workspace {}: {}", config.workspace.path.string(),
           cause.empty() ? "its surveyor was killed" : cause.substr(0, cause.find('\n')));
}

// The surveyor has read a stranger's files, and root will show what it names with its owner's rights.
void check_shown(const Grant& grant, const Workspace& workspace, const fs::path& state) {
    const std::string name = grant.source.filename();
    const bool beside = grant.source == grant.target && name.starts_with(".git") &&
                        is_within(workspace.path, grant.source.parent_path()) &&
                        fs::is_regular_file(grant.source);
    const bool objects = name == "objects" && fs::is_directory(grant.source) &&
                         !is_within(grant.source, state) && grant.target == grant.target.lexically_normal() &&
                         (is_within(grant.target, workspace::shown_objects) ||
                          (grant.target == grant.source && !would_hide_the_sandbox(grant.target)));
    const uid_t owner = acting_owner(grant.source).uid;
    const bool open_to_all =
        (fs::status(grant.source).permissions() & fs::perms::others_read) != fs::perms::none;
    if ((!beside && !objects) || (owner != acting_owner(workspace.path).uid && !open_to_all))
        refuse("git needs {}, which the agent cannot be shown; exclude \"/.git\"",
               printable(grant.source.string()));
}

std::string notice_of_secrets(std::vector<std::string> names) {
    const std::size_t more = names.size() - std::min(names.size(), secrets_to_name);
    names.resize(names.size() - more);
    return visible(fmt::format(
        "hidden from the agent as likely secrets: {}{}; --include or workspace.include shows a file",
        fmt::join(names, ", "), more == 0 ? "" : fmt::format(" and {} more", more)));
}

}  // namespace

Survey survey_project(Config& config, const fs::path& store, const Layers& layers, bool keeps,
                      const Waiter& waiter) {
    namespace slot = workspace::surveyor_slot;
    Workspace& workspace = config.workspace;
    OwnersRole role("survey", acting_owner(workspace.path));
    role.add("git", find_git());
    role.add("project", workspace.path.string());
    role.add_folder("store", store);
    role.add_each("exclude", workspace.exclude);
    role.add_each("include", workspace.include);
    if (config.baseline) role.add_each("forbid", config.baseline->exclude);
    if (keeps) role.add("keep");
    if (layers.kind == Layers::Kind::copy) role.add("copy");
    if (::geteuid() != 0) role.add("rootless");
    add_earlier_work(config.resumed, role);
    const Fd findings = make_memory_file(), errors = make_memory_file();
    role.slots.lend(STDOUT_FILENO, findings.get());
    role.slots.lend(STDERR_FILENO, errors.get());
    role.slots.lend(slot::layers, layers.upper.get());
    role.slots.lend(slot::masked, layers.masked.get());
    role.slots.lend(slot::settings, layers.settings.get());
    if (const int status = role.run(&waiter); status != 0)
        explain_failure(status, content_of(errors), config, layers);

    must(::lseek(findings.get(), 0, SEEK_SET), "read the surveyor's findings");
    const auto records = parse_records(read_all(findings.get(), 64 << 20).value_or("?"));
    if (!records) refuse("the surveyor's findings cannot be read; please report this");
    Survey found;
    std::vector<std::string> secrets;
    for (const Record& record : *records) {
        if (record[0] == "repository") workspace.repository = record.at(1);
        if (record[0] == "tracked" && config.baseline) {
            config.baseline->forbid(
                "exclude",
                fmt::format("the baseline excludes {}, and git tracks it, so its history would show it; "
                            "exclude \".git\" with --exclude or workspace.exclude, or take the file out of "
                            "the history",
                            visible(record.at(1))));
        }
        if (record[0] == "secret") secrets.push_back(record.at(1));
        if (record[0] == "notice") found.notices.push_back(visible(record.at(1)));
        if (record[0] != "show") continue;
        found.shown.push_back({.source = record.at(1), .target = record.at(2), .origin = workspace.origin});
        check_shown(found.shown.back(), workspace, store.parent_path().parent_path().parent_path());
    }
    const fs::path& repository = workspace.repository;
    if (!repository.empty() &&
        (would_hide_the_sandbox(repository) || repository != fs::weakly_canonical(repository) ||
         printable(repository.string()) != repository.string())) {
        refuse("the repository {} cannot be shown to the agent; exclude \"/.git\"",
               printable(repository.string()));
    }
    if (!repository.empty() && is_within(workspace.path, repository.parent_path()) &&
        repository.filename() == ".git")
        found.notices.push_back("the agent can read the history of all of " +
                                repository.parent_path().string() + "; to prevent that, exclude \"/.git\"");
    if (!secrets.empty()) found.notices.push_back(notice_of_secrets(std::move(secrets)));
    return found;
}

}  // namespace cordon::inspector
