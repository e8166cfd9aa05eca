#include "inspector/runtime/docker/engine.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "common/http/feeding.hpp"
#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

namespace http = boost::beast::http;

constexpr Millis daemon_patience{30'000};
// Of API 1.x. An older engine has no cgroup namespaces.
constexpr std::uint64_t oldest_minor = 41, newest_minor = 44;

}  // namespace

class Exchange::Parser : public Feeding<http::response_parser<http::string_body>> {};

Exchange::Exchange(const fs::path& socket, std::string_view request)
    : connection(must(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket")),
      parser_(std::make_unique<Parser>()) {
    sockaddr_un address{.sun_family = AF_UNIX};
    const timeval patience{.tv_sec = daemon_patience.count() / 1000};
    ::setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    errno = ENAMETOOLONG;
    if (socket.native().copy(address.sun_path, sizeof address.sun_path) == sizeof address.sun_path ||
        ::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        !write_all(connection.get(), request)) {
        refuse("cannot reach Docker at {}: {}; start the daemon, or set sandbox.socket", socket.string(),
               last_error());
    }
}

Exchange::Exchange(Exchange&&) noexcept = default;
Exchange& Exchange::operator=(Exchange&&) noexcept = default;
Exchange::~Exchange() = default;

bool Exchange::await_head(Millis patience) {
    return advance(patience, false);
}

bool Exchange::await_body(Millis patience) {
    return advance(patience, true);
}

bool Exchange::advance(Millis patience, bool whole) {
    const Millis until = now() + patience;
    while (!(whole ? parser_->is_done() : parser_->is_header_done())) {
        boost::beast::error_code error = http::error::need_more;
        if (!unparsed_.empty()) unparsed_.erase(0, parser_->feed(unparsed_, error));
        if (!error) continue;
        std::array<char, 16 << 10> block{};
        if (error != http::error::need_more || unparsed_.size() > block.size() ||
            !wait_readable(connection.get(), until - now())) {
            return false;
        }
        const ssize_t got = ::read(connection.get(), block.data(), block.size());
        if (got <= 0) return false;
        unparsed_.append(block.data(), got);
    }
    return true;
}

int Exchange::status() const {
    return static_cast<int>(parser_->get().result_int());
}

std::string Exchange::field(const char* name) const {
    return parser_->get()[name];
}

json::Value Exchange::json() const {
    return json::parse(parser_->get().body()).value_or(json::Value());
}

Engine::Engine(fs::path socket) : socket_(std::move(socket)) {
    const Exchange ping = ask("GET", "/_ping");
    if (!ping.field("Libpod-Api-Version").empty()) {
        refuse("{} is Podman, which builds containers unlike Docker's; use Docker Engine, or bubblewrap",
               socket_.string());
    }
    const std::string theirs = ping.field("Api-Version");
    const auto minor =
        theirs.starts_with("1.") ? proc::number(std::string_view(theirs).substr(2)) : std::nullopt;
    if (!minor || *minor < oldest_minor)
        refuse(
            "{} is not a Docker Engine of API 1.41 (Docker 20.10) or later; upgrade it, or set "
            "sandbox.socket",
            socket_.string());
    prefix_ = fmt::format("/v1.{}", std::min(*minor, newest_minor));
}

Exchange Engine::open(std::string_view method, std::string_view path, std::string_view body,
                      std::string_view fields) const {
    Exchange exchange(
        socket_, fmt::format("{} {}{} HTTP/1.1\r\nHost: docker\r\n{}Content-Length: {}\r\n\r\n{}", method,
                             prefix_, path, fields, body.size(), body));
    if (!exchange.await_head(daemon_patience))
        refuse("Docker at {} does not answer; check the daemon", socket_.string());
    return exchange;
}

Exchange Engine::ask(std::string_view method, std::string_view path, std::string_view body) const {
    Exchange exchange = open(method, path, body);
    if (!exchange.await_body(daemon_patience))
        refuse("Docker at {} broke off its answer; check the daemon", socket_.string());
    return exchange;
}

json::Value Engine::demand(std::string_view doing, std::string_view method, std::string_view path,
                           std::string_view body) const {
    const Exchange exchange = ask(method, path, body);
    const json::Value answer = exchange.json();
    // No data has been admitted, so the daemon's words are safe to show.
    if (exchange.status() >= 300)
        refuse("Docker cannot {}: {}", doing, answer["message"].string().substr(0, 500));
    return answer;
}

bool is_container_id(std::string_view id) {
    return id.size() == 64 && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool remove_containers(const fs::path& socket, std::string_view run) try {
    const Engine engine(socket);
    const std::string query =
        fmt::format("/containers/json?all=1&filters=%7B%22label%22:%5B%22{}={}%22%5D%7D", run_label, run);
    // A removal that reports success, or fails because the daemon is already at it, proves nothing. A listing
    // does.
    for (int attempt = 0; attempt < 50; ++attempt) {
        const json::Value left = engine.demand("list containers", "GET", query);
        if (left.array().empty()) return left.is_array();
        if (attempt > 0) ::poll(nullptr, 0, 100);
        for (const json::Value& container : left.array()) {
            if (!is_container_id(container["Id"].string())) return false;
            std::ignore =
                engine.ask("DELETE", fmt::format("/containers/{}?force=1", container["Id"].string()));
        }
    }
    return false;
} catch (const Failure&) {
    return false;
}

}  // namespace cordon::inspector
