// The lock reader, `cordon-bridge locks`: before the agent starts, finds the packages that the project's lock
// files name. These are called leads, and a request to a registry for one of them needs no approval.
//
// Holds:          the project, read-only, as its owner.
// If compromised: can choose which requests to a registry need no person, as the lock files' author can.
//
// The leads go to stdout, which the inspector hands to the guard unread. Stderr takes one line for the
// operator, if a lock file was passed over.
#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "bridge/locks/formats.hpp"
#include "bridge/workspace/files.hpp"
#include "bridge/workspace/role.hpp"
#include "common/files/patterns.hpp"

namespace cordon::workspace {
namespace {

constexpr std::size_t max_lock_file = 64 << 20;

// What is installed there has lock files of its own, which say nothing of this project.
bool is_not_searched(std::string_view name) {
    return name == ".git" || name == "node_modules" || name == "site-packages";
}

struct LockSearch {
    void enter(const std::string& folder);
    void read(const std::string& path, const packages::LockFormat& format);

    Fd project;
    Patterns exclude;
    std::vector<std::string> wanted;  // The words of the run's registries.
    std::map<Registry, packages::Leads> leads;
    std::vector<std::string> unread;
};

void LockSearch::enter(const std::string& folder) {
    for (const auto& [name, entry] : list_beneath(project.get(), folder).value_or(Listing())) {
        const std::string path = join_path(folder, name);
        const packages::LockFormat* format = entry.type == DT_REG ? packages::lock_format_of(path) : nullptr;
        if (format == nullptr && (!entry.is_folder() || is_not_searched(name))) continue;
        if (!is_plain_path(path) || exclude.verdict(path, entry.is_folder()).value_or(false)) continue;
        format != nullptr ? read(path, *format) : enter(path);
    }
}

void LockSearch::read(const std::string& path, const packages::LockFormat& format) {
    if (std::ranges::count(wanted, word_for(format.registry)) == 0) return;
    const Fd file = open_beneath(project.get(), path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    auto text = file ? read_all(file.get(), max_lock_file) : std::nullopt;
    // PowerShell saves what `pip freeze` prints as UTF-16. Names are ASCII.
    if (text && text->starts_with("\xff\xfe")) std::erase(text->erase(0, 2), '\0');
    packages::Leads& found = leads.try_emplace(format.registry, format.registry).first->second;
    if (!text || !format.read(without_bom(*text), found)) unread.push_back(path);
}

}  // namespace

int read_locks(const Arguments& arguments) {
    become_owner(arguments);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    Reach().read(arguments.one("project")).enforce();
    install_filter(Attributes::fixed);

    LockSearch search{open_folder(arguments.one("project")), Patterns(arguments.all("exclude")),
                      arguments.all("registry")};
    search.enter("");
    for (const auto& [registry, leads] : search.leads)
        check(write_all(STDOUT_FILENO, leads.lines(std::string(word_for(registry)) + ' ')), "the leads");
    if (search.unread.empty()) return 0;
    const std::size_t more = search.unread.size() - 1;
    write_all(STDERR_FILENO, search.unread[0] + (more == 0 ? "" : " and " + std::to_string(more) + " more"));
    return 0;
}

}  // namespace cordon::workspace
