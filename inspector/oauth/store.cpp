#include "inspector/oauth/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <thread>

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/shell_word.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector::oauth {
namespace {

constexpr int format = 1;
constexpr std::size_t max_file = 1 << 20;
// Longer than the one request that a holder makes.
constexpr Millis lock_patience{30'000};

constexpr auto texts = std::to_array<std::pair<const char*, std::string Login::*>>({
    {"issuer", &Login::issuer},
    {"token_endpoint", &Login::token_endpoint},
    {"revocation_endpoint", &Login::revocation_endpoint},
    {"resource", &Login::resource},
    {"client_id", &Login::client_id},
    {"client_secret", &Login::client_secret},
    {"client_authentication", &Login::client_authentication},
    {"access_token", &Login::access_token},
    {"refresh_token", &Login::refresh_token},
    {"scope", &Login::scope},
});

constexpr auto scope_words = std::to_array<std::pair<Scope, std::string_view>>({
    {Scope::internet, "internet"},
    {Scope::intranet, "intranet"},
    {Scope::loopback, "loopback"},
    {Scope::special, "special"},
});

// A value goes into a header, so it must not be able to leave its line.
std::optional<Login> login_in(const json::Value& stored) {
    Login login{.due = stored["due"].integer().value_or(0),
                .expires = stored["expires"].integer().value_or(0)};
    for (const auto& [name, member] : texts) {
        login.*member = stored[name].string();
        if (!std::ranges::all_of(login.*member, [](char c) { return c >= ' ' && c <= '~'; }))
            return std::nullopt;
    }
    for (const auto& [scope, word] : scope_words) {
        if (stored["server_scope"].string() == word) login.server_scope = scope;
    }
    if (login.access_token.empty()) return std::nullopt;
    return login;
}

[[noreturn]] void reject_folder(const fs::path& folder) {
    reject("cannot store a login in {}: {}; mend that, or choose another --state-dir", folder.string(),
           last_error());
}

}  // namespace

std::int64_t wall_clock() {
    return std::chrono::duration_cast<Millis>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string login_command(const Endpoint& endpoint) {
    return fmt::format("`cordon login {} {}`", shell_word(endpoint.oauth->config), endpoint.oauth->server);
}

Store::Store(const fs::path& state, const Endpoint& endpoint)
    : endpoint_(endpoint),
      folder_(state / logins_name),
      stem_(folder_ / (endpoint.oauth->server + '-' + Sha256().add(endpoint.url).hex().substr(0, 16))) {}

std::optional<Login> Store::read() const {
    const std::string path = stem_ + ".json";
    const auto text = read_file(AT_FDCWD, path, max_file);
    if (!text && errno == ENOENT) return std::nullopt;
    if (!text) reject("cannot read {}: {}; run {}", path, last_error(), login_command(endpoint_));
    const json::Value stored = json::parse(*text).value_or(json::Value());
    if (stored["format"].integer() > format)
        reject("{} is from a later Cordon; use that one, or run {}", path, login_command(endpoint_));
    auto login = login_in(stored);
    if (!login || stored["url"].string() != endpoint_.url)
        reject("{} is damaged, or is for another server; run {}", path, login_command(endpoint_));
    return login;
}

std::optional<Login> Store::read_if_sound() const {
    try {
        return read();
    } catch (const Failure&) {
        return std::nullopt;
    }
}

// The lock has a file of its own, which stays: the login's is replaced at each write.
Store::Lock Store::lock() const {
    std::error_code error;  // The next step reports it.
    const fs::path state = folder_.parent_path();
    if (fs::create_directories(state, error)) fs::permissions(state, fs::perms::owner_all, error);
    if (::mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) reject_folder(folder_);
    Lock held;
    held.file_.reset(::open((stem_ + ".lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!held.file_) reject_folder(folder_);
    for (const Millis until = now() + lock_patience; ::flock(held.file_.get(), LOCK_EX | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK) reject_folder(folder_);
        if (now() >= until) refuse("another process has held {}.lock for 30 s; end it", stem_);
        std::this_thread::sleep_for(Millis(10));
    }
    return held;
}

void Store::write(const Lock& /*held*/, const Login& login) const {
    json::Value stored = json::Object{{"format", format}, {"url", endpoint_.url}};
    for (const auto& [scope, word] : scope_words) {
        if (scope == login.server_scope) stored.set("server_scope", word);
    }
    for (const auto& [name, member] : texts) stored.set(name, login.*member);
    stored.set("due", login.due);
    stored.set("expires", login.expires);

    const std::string draft = stem_ + ".new";
    ::unlink(draft.c_str());  // What a crash has left.
    const Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    const Fd folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!file || !folder || !write_all(file.get(), json::dump(stored) + '\n') || ::fsync(file.get()) != 0 ||
        ::rename(draft.c_str(), (stem_ + ".json").c_str()) != 0 || ::fsync(folder.get()) != 0)
        reject_folder(folder_);
}

bool Store::remove(const Lock& /*held*/) const {
    ::unlink((stem_ + ".new").c_str());
    if (::unlink((stem_ + ".json").c_str()) == 0) return true;
    if (errno != ENOENT) reject("cannot remove {}.json: {}", stem_, last_error());
    return false;
}

}  // namespace cordon::inspector::oauth
