#include "bridge/workspace/surveyor/search.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "bridge/workspace/files.hpp"
#include "bridge/workspace/surveyor/settings.hpp"
#include "common/files/secret_names.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::workspace {
namespace {

constexpr auto example_words =
    std::to_array<std::string_view>({"test", "fixture", "example", "sample", "spec", "mock", "demo"});

// Other people's code, which is large and full of sample keys.
bool holds_dependencies(std::string_view name) {
    return name == "node_modules" || name == "site-packages";
}

std::string text_of(int project, const std::string& path) {
    const Fd file = open_beneath(project, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return file ? read_all(file.get(), 4 << 20).value_or("") : "";
}

// Programs need their bundles of certificates, which share an ending with private keys.
bool is_public_pem(int project, const std::string& path) {
    if (!path.ends_with(".pem")) return false;
    const std::string text = text_of(project, path);
    return (text.contains("BEGIN CERTIFICATE") || text.contains("PUBLIC KEY")) &&
           !text.contains("PRIVATE KEY");
}

// Hides one of git's files if an address in it has a login, or it has settings that may be a credential.
void search_git_file(int project, const std::string& path, const Search& search, Paths& secrets) {
    if (MUTATED(git_credentials) || search.include.covers(path, false) || search.exclude.covers(path, false))
        return;
    const Fd file = open_beneath(project, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const std::string text = file ? read_all(file.get(), 256 << 20).value_or("") : "";
    const bool has_settings = last_name(path).starts_with("config");
    if (has_settings ? may_hold_credential(text) : without_logins(text) != text) secrets.insert(path);
}

class Walk {
public:
    Walk(int project, const Search& search) : project_(project), search_(search) {}

    void enter(const std::string& folder, bool of_others);

    Found found;

private:
    [[nodiscard]] bool is_foreign(int folder, const std::string& name) const;
    void search_packages(const std::string& folder);

    int project_;
    const Search& search_;
    const uid_t uid_ = ::geteuid();
    const gid_t gid_ = ::getegid();
};

bool Walk::is_foreign(int folder, const std::string& name) const {
    struct stat about{};
    return ::fstatat(folder, name.c_str(), &about, AT_SYMLINK_NOFOLLOW) == 0 &&
           (about.st_uid != uid_ || about.st_gid != gid_);
}

// A package may be a clone. Only the top of each is looked at, since there are so many files below.
void Walk::search_packages(const std::string& folder) {
    if (!is_plain_path(folder)) return;
    for (const auto& [name, entry] : list_beneath(project_, folder).value_or(Listing())) {
        if (!entry.is_folder()) continue;
        const std::string path = join_path(folder, name);
        // npm keeps packages in "@scope" too, and pnpm in ".pnpm".
        if (name.starts_with('@') || name == ".pnpm") search_packages(path);
        search_packages(path + "/node_modules");
        search_git_folder(project_, path + "/.git", search_, found.secrets);
        search_git_file(project_, path + "/.gitmodules", search_, found.secrets);
    }
}

void Walk::enter(const std::string& folder, bool of_others) {
    const Fd handle = open_beneath(project_, folder, O_PATH | O_DIRECTORY);
    const auto listing =
        is_plain_path(folder) || folder.empty() ? list_beneath(handle.get(), "") : std::nullopt;
    check(listing || !folder.empty(), "the project");
    // What cannot be searched is hidden whole.
    if (!listing) {
        found.excluded.insert(folder);
        return;
    }
    const bool is_bare_repository = listing->contains("HEAD") && listing->contains("objects");
    if (is_bare_repository) search_git_folder(project_, folder, search_, found.secrets);
    for (const auto& [name, entry] : *listing) {
        const std::string path = join_path(folder, name);
        if (name == ".git" && !of_others) found.with_git.push_back(folder);
        if (search_.exclude.verdict(path, entry.is_folder()).value_or(false)) {
            found.excluded.insert(path);
            continue;
        }
        if (name == ".git" && entry.is_folder()) continue;
        const bool foreign = search_.wants_foreign && is_foreign(handle.get(), name);
        if (foreign) found.foreign.insert(path);
        if (entry.is_folder()) {
            const bool others = of_others || holds_dependencies(name);
            if (others && !of_others) search_packages(path);
            if (!others || foreign || search_.exclude.reaches_into(path)) enter(path, others);
        } else if (name == ".gitmodules" || name == ".lfsconfig") {
            search_git_file(project_, path, search_, found.secrets);
        } else if (entry.type == DT_REG && !of_others && is_secrets_name(name) &&
                   !MUTATED(workspace_secrets) && !search_.include.covers(path, false) &&
                   !is_public_pem(project_, path)) {
            found.secrets.insert(path);
        }
    }
}

}  // namespace

Found search_project(int project, const Search& search) {
    Walk walk(project, search);
    walk.enter("", false);
    return std::move(walk.found);
}

void search_git_folder(int project, const std::string& folder, const Search& search, Paths& secrets) {
    if (!folder.empty() && !is_plain_path(folder)) return;
    for (const auto& [name, entry] : list_beneath(project, folder).value_or(Listing())) {
        const std::string path = join_path(folder, name);
        if (entry.is_folder() && name != "objects") search_git_folder(project, path, search, secrets);
        // These and the logs quote the addresses that were given to git.
        const bool has_addresses =
            name.starts_with("config") || name == "FETCH_HEAD" || ('/' + path).contains("/logs/");
        if (entry.type == DT_REG && has_addresses) search_git_file(project, path, search, secrets);
    }
}

bool is_example(int project, const std::string& path) {
    const std::string lower = ascii_lower(path);
    for (std::size_t at = 0; at < lower.size(); ++at) {
        const bool starts_word = at == 0 || std::isalpha(static_cast<unsigned char>(lower[at - 1])) == 0;
        const auto is_here = [&](std::string_view word) {
            return std::string_view(lower).substr(at).starts_with(word);
        };
        if (starts_word && std::ranges::any_of(example_words, is_here)) return true;
    }
    if (last_name(lower) != ".npmrc") return false;
    const std::string text = ascii_lower(text_of(project, path));
    return !text.contains("_auth") && !text.contains("password");
}

}  // namespace cordon::workspace
