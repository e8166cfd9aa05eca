// Logins, in STATE/logins. Each belongs to one server's name and URL, and is found under no other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "common/http/scope.hpp"
#include "common/protocol/plan.hpp"
#include "common/sys/fd.hpp"

namespace cordon::inspector {
namespace fs = std::filesystem;
}

namespace cordon::inspector::oauth {

// Milliseconds since 1970, since a login outlasts a boot.
[[nodiscard]] std::int64_t wall_clock();

struct Login {
    // Fixed at the login, so nothing that the server says later can send the tokens elsewhere.
    Scope server_scope = Scope::internet;
    std::string issuer, token_endpoint, revocation_endpoint, resource;
    std::string client_id, client_secret, client_authentication;

    std::string access_token, refresh_token, scope;
    std::int64_t due = 0, expires = 0;  // 0 if the server did not say.

    [[nodiscard]] bool is_due() const { return due != 0 && wall_clock() >= due; }
    [[nodiscard]] bool has_expired() const { return expires != 0 && wall_clock() >= expires; }
    [[nodiscard]] bool is_alive() const { return !has_expired() || !refresh_token.empty(); }
};

// "`cordon login FILE SERVER`"
[[nodiscard]] std::string login_command(const Endpoint& endpoint);

// Every method but `read_if_sound` may throw a Failure.
class Store {
public:
    // Proof that no other process is changing this login.
    class Lock {
        friend Store;
        Fd file_;
    };

    // The endpoint has `oauth`, and must outlive the store.
    Store(const fs::path& state, const Endpoint& endpoint);

    [[nodiscard]] std::optional<Login> read() const;
    [[nodiscard]] std::optional<Login> read_if_sound() const;

    [[nodiscard]] Lock lock() const;
    // A reader sees the old login or the new one. It is on the disk when this returns.
    void write(const Lock& held, const Login& login) const;
    // False if there was none.
    bool remove(const Lock& held) const;

private:
    const Endpoint& endpoint_;
    fs::path folder_;
    std::string stem_;
};

}  // namespace cordon::inspector::oauth
