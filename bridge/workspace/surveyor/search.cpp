#include "bridge/workspace/surveyor/search.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "bridge/workspace/files.hpp"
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

class Walk {
public:
    Walk(int project, const Search& search) : project_(project), search_(search) {}

    void enter(const std::string& folder, bool of_others);

    Found found;

private:
    [[nodiscard]] bool is_foreign(int folder, const std::string& name) const;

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
            if (!others || foreign || search_.exclude.reaches_into(path)) enter(path, others);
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
