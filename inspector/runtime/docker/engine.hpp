// The Docker Engine API, on one named Unix socket. DOCKER_HOST and contexts play no part.
#pragma once

#include <memory>

#include "common/json/json.hpp"
#include "inspector/config/table.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

// One request on a connection of its own, and its response as it arrives.
class Exchange {
public:
    Exchange(const fs::path& socket, std::string_view request);
    Exchange(Exchange&&) noexcept;
    Exchange& operator=(Exchange&&) noexcept;
    ~Exchange();

    // These only read. False if the daemon hangs up, errs or is too slow.
    [[nodiscard]] bool await_head(Millis patience);
    [[nodiscard]] bool await_body(Millis patience);

    [[nodiscard]] int status() const;
    [[nodiscard]] std::string field(const char* name) const;  // Empty if the head has none.
    [[nodiscard]] json::Value json() const;

    Fd connection;

private:
    class Parser;
    [[nodiscard]] bool advance(Millis patience, bool whole);

    std::unique_ptr<Parser> parser_;
    std::string unparsed_;
};

class Engine {
public:
    // Agrees on a version. Every method throws a Failure if the daemon does not answer.
    explicit Engine(fs::path socket);

    // Returns once the response's head has arrived.
    [[nodiscard]] Exchange open(std::string_view method, std::string_view path, std::string_view body = {},
                                std::string_view fields = "Content-Type: application/json\r\n") const;
    [[nodiscard]] Exchange ask(std::string_view method, std::string_view path,
                               std::string_view body = {}) const;
    // The response's JSON, or a Failure that says what was being done.
    json::Value demand(std::string_view doing, std::string_view method, std::string_view path,
                       std::string_view body = {}) const;

private:
    fs::path socket_;
    std::string prefix_;
};

// Removes the containers of one run, by their label. False if one may remain.
[[nodiscard]] bool remove_containers(const fs::path& socket, std::string_view run);

inline constexpr std::string_view run_label = "cordon.run";

// An ID goes into requests, and finds the container in /proc, where a short one would match anything.
[[nodiscard]] bool is_container_id(std::string_view id);

}  // namespace cordon::inspector
