#include "inspector/workspace/roles.hpp"

#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/protocol/workspace.hpp"
#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/helper.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/runtime/bubblewrap/stage.hpp"

namespace cordon::inspector {
namespace {

const fs::path own_scratch = fs::path(stage_folder) / "scratch";

}  // namespace

Ids acting_owner(const fs::path& folder) {
    if (::geteuid() != 0) return {::geteuid(), ::getegid()};
    struct stat about{};
    if (folder.empty()) return {uids::collector, uids::collector};
    must(::stat(folder.c_str(), &about), "examine " + folder.string());
    return {about.st_uid, about.st_gid};
}

std::string find_git() {
    fs::path git = find_program("git");
    if (git.empty()) git = find_program("git", default_path);
    if (git.empty()) refuse("a workspace needs git 2.38 or later, and there is none on PATH; install it");
    return fs::canonical(git);
}

OwnersRole::OwnersRole(const char* role, Ids user)
    : user_(user),
      words_{sibling("cordon-bridge"), role},
      // Where the operator's settings for git are, and who the operator is.
      environment_(child_environment({"PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM",
                                      "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES", "GIT_COMMITTER_NAME",
                                      "GIT_COMMITTER_EMAIL", "EMAIL", "HOME"})) {
    add("uid", std::to_string(user.uid));
    add("gid", std::to_string(user.gid));
    const passwd* account = ::geteuid() == 0 && user.uid != 0 ? ::getpwuid(user.uid) : nullptr;
    if (account == nullptr) return;
    std::vector<gid_t> groups(1024);
    int count = static_cast<int>(groups.size());
    if (::getgrouplist(account->pw_name, user.gid, groups.data(), &count) < 0) count = 0;
    for (const gid_t group : std::span(groups).first(count)) add("group", std::to_string(group));
    // Under sudo the settings that count are the owner's.
    std::ranges::replace(environment_, std::string("HOME=/root"), std::string("HOME=") + account->pw_dir);
}

void OwnersRole::add(std::string_view key, std::string_view value) {
    words_.push_back(fmt::format("{}={}", key, value));
}

void OwnersRole::add_each(std::string_view key, const std::vector<std::string>& values) {
    for (const std::string& value : values) add(key, value);
}

void OwnersRole::add_folder(const std::string& key, const fs::path& folder, bool as_user) {
    const fs::path real = fs::canonical(folder);
    if (::geteuid() != 0) return add(key, real.string());
    add(key, shown_.emplace_back(real, fs::path(stage_folder) / key, as_user).place.string());
}

void OwnersRole::add_scratch(const fs::path& store) {
    add("scratch", ::geteuid() == 0 ? own_scratch.string() : fs::canonical(store).string());
}

int OwnersRole::run(const Waiter* waiter) {
    Command command{.argv = words_, .env = environment_, .slots = std::move(slots)};
    if (::geteuid() == 0) {
        command.namespaces = CLONE_NEWNS;
        command.prepare = [this] {
            make_mounts_private();
            const mode_t operators_mask = ::umask(0);
            Stage stage(user_);
            stage.make_folder(own_scratch);
            for (const auto& [folder, place, as_user] : shown_)
                stage.bind(folder, place, as_user ? As::owner : As::itself);
            ::umask(operators_mask);
        };
    }
    Process process(command);
    if (waiter != nullptr) waiter->await(process.pidfd());
    return process.wait();
}

}  // namespace cordon::inspector
