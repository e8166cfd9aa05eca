#include "bridge/workspace/surveyor/settings.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ranges>

#include "bridge/workspace/files.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::workspace {
namespace {

// A repository can include any file of the operator's, so from those only what git itself reads is taken.
constexpr std::string_view known_sections =
    "add advice alias am apply author blame branch checkout clean color column commit committer core diff "
    "feature fetch filter format gc grep help i18n index init lfs log mailmap merge notes pack pretty pull "
    "push "
    "rebase remote rerere revert sparse splitindex stash status submodule tag url user versionsort worktree";
// They log in, sign, or start a program that the sandbox does not have.
constexpr std::string_view dropped_sections =
    "credential gpg http https imap include includeif interactive maintenance pager safe sendemail trace2";
constexpr std::string_view dropped_keys =
    "commit.gpgsign commit.template core.askpass core.checkstat core.editor core.fsmonitor core.gitproxy "
    "core.pager core.sshcommand diff.external extensions.worktreeconfig log.showsignature push.gpgsign "
    "tag.forcesignannotated tag.gpgsign user.signingkey";
constexpr std::string_view command_sections =
    "alias core credential diff difftool filter gpg interactive merge mergetool pager sequence";
constexpr std::string_view secret_words = "apikey api-key bearer cookie credential oauth passw secret token";

constexpr std::string_view format_keys =
    "core.repositoryformatversion extensions.objectformat extensions.refstorage";
constexpr std::string_view comparing_keys =
    "core.autocrlf core.checkstat core.eol core.filemode core.ignorecase core.symlinks core.trustctime";

// Inside, files have other owners and devices than the index records. gc would copy the project's history.
constexpr std::string_view inside_only = "[core]\n\tcheckStat = minimal\n[gc]\n\tauto = 0\n";

bool is_listed(std::string_view list, std::string_view word) {
    return std::ranges::count(split_at(list, ' '), word) != 0;
}

std::string_view section_of(std::string_view key) {
    return key.substr(0, key.find('.'));
}

// A long run of letters and digits, with some of each.
bool holds_a_token(std::string_view text) {
    std::size_t length = 0, digits = 0;
    for (const unsigned char letter : text) {
        length = std::isalnum(letter) != 0 ? length + 1 : 0;
        digits = length == 0 ? 0 : digits + (std::isdigit(letter) != 0 ? 1 : 0);
        if (length >= 20 && digits > 0) return true;
    }
    return false;
}

bool is_credential(const std::string& key, const std::string& value) {
    if (without_logins(key) != key || ascii_lower(value).contains("authorization:")) return true;
    if (key.ends_with("proxy") && value.contains('@')) return true;
    const std::string_view section = section_of(key);
    // These hold names of branches, and addresses that have lost their logins already.
    if (is_listed("branch remote submodule user author committer", section)) return false;
    const std::string_view name = std::string_view(key).substr(key.rfind('.') + 1);
    const auto in_name = [name](std::string_view word) { return name.contains(word); };
    const bool by_name = name.ends_with("key") || name.ends_with("pass") || name == "extraheader" ||
                         std::ranges::any_of(split_at(secret_words, ' '), in_name);
    return (by_name && section != "alias" && section != "color") || holds_a_token(value);
}

std::string line_of(std::string_view key, std::string_view value) {
    const std::size_t first = key.find('.');
    const std::size_t last = key.rfind('.');
    const std::string inner = first == last ? "" : ' ' + in_quotes(key.substr(first + 1, last - first - 1));
    return '[' + std::string(key.substr(0, first)) + inner + "]\n\t" + std::string(key.substr(last + 1)) +
           " = " + in_quotes(value) + '\n';
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

}  // namespace

std::string without_logins(std::string text) {
    for (std::size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at + 3)) {
        const std::size_t host = at + 3;
        const std::size_t end = std::min(text.find_first_of(" \t\n'\"", host), text.size());
        const std::string url = text.substr(host, end - host);
        const std::string authority = url.substr(0, url.find('/'));
        // ssh's user is no secret, and its address means another account without it.
        const bool plain_ssh =
            text.substr(0, at).ends_with("ssh") && !authority.substr(0, authority.find('@')).contains(':');
        const std::size_t start = authority.contains('@') && !plain_ssh ? authority.rfind('@') + 1 : 0;
        text.replace(host, url.size(), url.substr(start, url.find('?', start) - start));
    }
    return text;
}

bool may_hold_credential(const std::string& text) {
    const std::string lower = ascii_lower(text);
    const auto in_text = [&lower](std::string_view word) { return lower.contains(word); };
    return without_logins(text) != text || in_text("extraheader") || in_text("proxy") ||
           std::ranges::any_of(split_at(secret_words, ' '), in_text);
}

Settings::Settings(const Git& git, const std::string& common_dir)
    : Settings(git.run({"config", "--list", "-z", "--show-scope", "--show-origin"}), common_dir) {}

Settings::Settings(std::string_view listing, const std::string& common_dir) {
    const std::vector<std::string_view> fields = split_at(listing, '\0');
    for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
        if (fields[i] == "command") continue;
        const std::string file(fields[i + 1].substr(fields[i + 1].find(':') + 1));
        const std::size_t cut = fields[i + 2].find('\n');
        const bool local = fields[i] == "local" || fields[i] == "worktree";
        const bool own = local && !common_dir.empty() && lies_in(file, common_dir) &&
                         stat_beneath(open_folder(common_dir).get(), path_below(file, common_dir))
                             .transform([](const struct stat& about) { return S_ISREG(about.st_mode); })
                             .value_or(false);
        if (local && common_dir.empty()) continue;
        Entry entry{std::string(fields[i + 2].substr(0, cut)),
                    cut == std::string_view::npos ? "true" : std::string(fields[i + 2].substr(cut + 1)),
                    local, own};
        note_paths(entry, file);
        add(std::move(entry));
    }
}

void Settings::note_paths(const Entry& entry, const std::string& file) {
    const auto in_full = [](const std::string& path) {
        return path.starts_with("~/") ? variable("HOME") + path.substr(1) : path;
    };
    obeyed.insert(file);
    const std::string value = in_full(entry.value);
    if (section_of(entry.key).starts_with("include"))
        obeyed.insert(value.starts_with('/') ? value : join_path(parent_of(file), value));
    if (entry.key == "core.hookspath") obeyed.insert(value);
    if (!is_listed(command_sections, section_of(entry.key))) return;
    std::string words = entry.value;
    std::ranges::replace_if(
        words, [](char letter) { return std::strchr("!\"';|&()\t\n", letter) != nullptr; }, ' ');
    for (const std::string_view word : split_at(words, ' ')) maybe_run.insert(in_full(std::string(word)));
}

void Settings::add(Entry entry) {
    if (MUTATED(git_credentials)) return entries_.push_back(std::move(entry));
    const std::string given = std::exchange(entry.value, without_logins(entry.value));
    const bool credential = is_credential(entry.key, entry.value);
    had_credential = had_credential || (entry.local && (credential || given != entry.value));
    const std::string_view section = section_of(entry.key);
    if (credential || is_listed(dropped_sections, section) ||
        (!entry.own && !is_listed(known_sections, section)))
        return;
    entries_.push_back(std::move(entry));
}

std::string Settings::operator[](std::string_view key) const {
    for (const Entry& entry : std::views::reverse(entries_)) {
        if (entry.key == key) return entry.value;
    }
    return {};
}

std::string Settings::text_of(bool (*wanted)(const Entry&)) const {
    std::string text;
    for (const Entry& entry : entries_) {
        if (wanted(entry)) text += line_of(entry.key, entry.value);
    }
    return text;
}

std::string Settings::for_agent_elsewhere() const {
    return text_of([](const Entry& entry) { return !entry.local && !is_listed(dropped_keys, entry.key); }) +
           line_of("core.excludesFile", join_path(shown_settings, "ignore")) +
           line_of("core.attributesFile", join_path(shown_settings, "attributes"));
}

std::string Settings::for_agents_repository() const {
    return for_agent_elsewhere() +
           text_of([](const Entry& entry) { return entry.local && !is_listed(dropped_keys, entry.key); }) +
           std::string(inside_only);
}

std::string Settings::formats() const {
    return text_of([](const Entry& entry) { return is_listed(format_keys, entry.key); });
}

std::string Settings::for_comparing() const {
    return text_of([](const Entry& entry) { return is_listed(comparing_keys, entry.key); });
}

// Never one that the repository names, which could be any file of the operator's.
std::string Settings::operators_file(const std::string& name) const {
    const std::string home = variable("HOME");
    const std::string folder = variable("XDG_CONFIG_HOME");
    std::string path = (folder.empty() ? home + "/.config" : folder) + "/git/" + name;
    for (const Entry& entry : entries_) {
        if (!entry.local && entry.key == (name == "ignore" ? "core.excludesfile" : "core.attributesfile"))
            path = entry.value.starts_with("~/") ? home + entry.value.substr(1) : entry.value;
    }
    return read_file(AT_FDCWD, path, 1 << 20).value_or("");
}

}  // namespace cordon::workspace
