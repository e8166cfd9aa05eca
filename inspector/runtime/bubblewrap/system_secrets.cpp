// Reading all of /usr takes many times as long as a start. So the search leaves out the folders in which
// packages keep their programs, and reads those in which people put things.
#include "inspector/runtime/bubblewrap/system_secrets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>

#include <algorithm>
#include <array>
#include <deque>

#include "common/files/patterns.hpp"
#include "common/files/secret_names.hpp"
#include "common/files/tree.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/config/config.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {
namespace {

// The settings of tools, which /etc leaves out for the same reason.
constexpr std::string_view tool_settings = "npmrc\ngitconfig\npip.conf\ncredentials.toml\n";

// Other people's code, wherever it lies.
constexpr std::string_view code_folders =
    "node_modules\nsite-packages\ndist-packages\n__pycache__\nvendor\ntexmf-dist\n"
    "/src/linux\n/src/linux*[0-9].[0-9]*\n/src/kernels\n"
    "/local/go\n/local/cargo/registry\n/local/rustup\n";
// The same, in /usr and in any other folder that a program was installed into.
constexpr std::string_view program_folders =
    "bin\nsbin\ngames\ninclude\nlibexec\nman\ntargets\n*-linux-gnu*\n";
// These hold a folder for each package, and now and then one for an application.
constexpr std::string_view package_folders = "lib\nlib32\nlib64\nlibx32\nshare\n";
constexpr std::string_view web_roots = "nginx\nwebapps\nwww\n";
constexpr std::array env_files{".env", ".env.local", ".env.production"};

// Of the names in /usr/local, nearest first. Build machines keep gigabytes of toolchains there.
constexpr std::size_t most_local_names = 10'000;

class Search {
public:
    std::vector<fs::path> run() {
        for (folders_.emplace_back(""); !folders_.empty(); folders_.pop_front()) read(folders_.front());
        return std::move(found_);
    }

private:
    void read(const std::string& folder) {
        const bool is_local = is_within(folder, "local");
        if (is_local && local_names_ > most_local_names) return;
        const Listing listing = list_beneath(usr_.get(), folder).value_or(Listing());
        if (is_local) local_names_ += listing.size();
        const bool is_prefix =
            folder.empty() || folder == "local" ||
            (listing.contains("bin") && (listing.contains("include") || listing.contains("share")));
        for (const auto& [name, entry] : listing) {
            const std::string path = join_path(folder, name);
            if (!entry.is_folder()) {
                if (entry.has_content() && is_secret(path, name)) add(path);
            } else if (name == ".git") {
                add(path + "/config");
            } else if (is_prefix && packages_.covers(name, true)) {
                find_applications(path);
            } else if (path == "local/bin" || path == "local/sbin") {
                // No package owns these, and people keep a script's settings beside it.
                for (const char* file : env_files) add(join_path(path, file));
            } else if (!code_.verdict(path, true).has_value() &&
                       !(is_prefix && programs_.covers(name, true))) {
                folders_.push_back(path);
            }
        }
    }

    void find_applications(const std::string& folder) {
        const Fd parent = open_beneath(usr_.get(), folder, O_PATH | O_DIRECTORY);
        for (const auto& [name, entry] : list_beneath(usr_.get(), folder).value_or(Listing())) {
            if (std::ranges::count(env_files, name) != 0) add(join_path(folder, name));
            if (!entry.is_folder()) continue;
            const auto holds = [&parent, inside = name + '/'](const char* file) {
                return ::faccessat(parent.get(), (inside + file).c_str(), F_OK, 0) == 0;
            };
            if (web_.covers(name, true) || std::ranges::any_of(env_files, holds))
                folders_.push_back(join_path(folder, name));
        }
    }

    // Most PEM files here are certificates, without which no program could verify a server.
    [[nodiscard]] bool is_secret(const std::string& path, const std::string& name) const {
        if (!is_secrets_name(name) && !settings_.covers(name, false)) return false;
        if (!name.ends_with(".pem")) return true;
        std::error_code unreadable;
        if (!fs::is_regular_file("/usr/" + path, unreadable)) return false;
        return read_file(usr_.get(), path, 1 << 20).value_or("").contains("PRIVATE KEY");
    }

    // What a link leads to is covered in its stead. Outside /usr, a sandbox does not see that anyway.
    void add(const std::string& path) {
        std::error_code absent;
        const fs::path real = fs::canonical("/usr/" + path, absent);
        if (is_within(real, "/usr") && fs::is_regular_file(real, absent) &&
            std::ranges::count(found_, real) == 0)
            found_.push_back(real);
    }

    const Fd usr_{must(::open("/usr", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /usr")};
    const Patterns settings_ = Patterns::parse(tool_settings);
    const Patterns code_ = Patterns::parse(code_folders);
    const Patterns programs_ = Patterns::parse(program_folders);
    const Patterns packages_ = Patterns::parse(package_folders);
    const Patterns web_ = Patterns::parse(web_roots);
    std::deque<std::string> folders_;
    std::size_t local_names_ = 0;
    std::vector<fs::path> found_;
};

}  // namespace

const std::vector<fs::path>& system_secrets() {
    static const std::vector<fs::path> found = Search().run();
    return found;
}

std::string note_on_system_secrets() {
    // Many hosts have a tool's settings there, and a note on every run would go unread.
    const Patterns settings = Patterns::parse(tool_settings);
    std::vector<fs::path> hidden = system_secrets();
    std::erase_if(hidden,
                  [&](const fs::path& path) { return settings.covers(path.filename().string(), false); });
    if (hidden.empty()) return {};
    return fmt::format(
        "hidden as likely secrets: {}{}", visible(hidden.front().string()),
        hidden.size() == 1 ? "" : fmt::format(" and {} more, which `cordon check` lists", hidden.size() - 1));
}

void cover_system_secrets(Stage& stage, const fs::path& root, const std::vector<fs::path>& secrets) {
    if (secrets.empty()) return;
    const fs::path cover = stage.spare_folder() / "cover";
    const Fd comment =
        make_memory_file("# Cordon hides this file, since it may hold a secret. A grant shows it.\n");
    Stage::copy(comment.get(), cover, 0444);
    for (const fs::path& secret : secrets) {
        const fs::path place = root / secret.relative_path();
        if (::mount(cover.c_str(), place.c_str(), nullptr, MS_BIND, nullptr) == 0) {
            make_read_only(place);
        } else if (errno != ENOENT && errno != EACCES) {  // What the cell cannot reach, the sandbox cannot.
            refuse("cannot hide {}: {}; move it out of /usr", secret.string(), last_error());
        }
    }
}

}  // namespace cordon::inspector
