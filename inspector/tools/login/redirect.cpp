#include "inspector/tools/login/redirect.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cstdlib>
#include <list>

#include "common/http/feeding.hpp"
#include "common/http/target.hpp"
#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/console.hpp"
#include "inspector/keeper/command.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::oauth {
namespace {

namespace beast = boost::beast;

constexpr Millis patience{600'000};
constexpr std::size_t max_heard = 64 << 10;  // A browser sends the cookies of every port of this host.
constexpr std::size_t max_visitors = 32;     // It also opens connections ahead, and says nothing on them.

struct Source {
    Fd fd;
    std::string heard;

    // Reads what is there. False at the end, or past the limit.
    bool read() {
        std::array<char, 4096> piece{};
        const ssize_t got = ::read(fd.get(), piece.data(), piece.size());
        if (got > 0) heard.append(piece.data(), static_cast<std::size_t>(got));
        return got > 0 && heard.size() <= max_heard;
    }
};

std::optional<Query> answer_in(std::string_view address, const std::string& state) {
    auto query = query_of(address);
    if (!query || (*query)["state"] != state) return std::nullopt;
    return query;
}

// The page repeats nothing of the request.
void show_page(const Fd& visitor, bool expected) {
    const std::string_view text = expected ? "Cordon has the answer. Close this tab, and see your terminal.\n"
                                           : "This is not the answer to the login that Cordon waits for.\n";
    write_all(visitor.get(), fmt::format("HTTP/1.1 {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n"
                                         "Cache-Control: no-store\r\nConnection: close\r\n\r\n{}",
                                         expected ? "200 OK" : "400 Bad Request", text.size(), text));
}

std::optional<Query> hear_visitor(Source& visitor, const std::string& state) {
    const bool open = visitor.read();
    Feeding<beast::http::request_parser<beast::http::empty_body>> parser;
    parser.header_limit(max_heard);
    beast::error_code error;
    parser.feed(visitor.heard, error);
    if (open && error == beast::http::error::need_more) return std::nullopt;
    auto query =
        parser.is_header_done() ? answer_in(std::string(parser.get().target()), state) : std::nullopt;
    show_page(visitor.fd, query.has_value());
    visitor.fd.reset();
    return query;
}

std::optional<Query> hear_operator(Source& keyboard, const std::string& state) {
    if (!keyboard.read()) {
        keyboard.fd.reset();
        keyboard.heard += '\n';
    }
    const std::string lines = keyboard.heard.substr(0, keyboard.heard.rfind('\n') + 1);
    keyboard.heard.erase(0, lines.size());
    for (const std::string_view word : proc::split(lines, " \t\r\n\"'")) {
        if (auto query = answer_in(word, state)) return query;
    }
    if (lines.find_first_not_of(" \t\r\n") != lines.npos)
        complain("that is not this login's answer; paste the whole address, with its code and state");
    return std::nullopt;
}

// Reading a terminal from the background would stop this process.
Fd open_keyboard() {
    const bool background = ::isatty(STDIN_FILENO) == 1 && ::tcgetpgrp(STDIN_FILENO) != ::getpgrp();
    return background ? Fd() : copy_of(STDIN_FILENO);
}

// $BROWSER is a program, or a list of commands with colons between them, of which the first is taken.
std::vector<std::string> browser_command(const std::string& url) {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::string(value != nullptr ? value : "");
    };
    std::string chosen = variable("BROWSER");
    if (chosen.empty() && !(variable("DISPLAY") + variable("WAYLAND_DISPLAY")).empty()) chosen = "xdg-open";
    chosen = chosen.substr(0, chosen.find(':'));
    if (::access(chosen.c_str(), X_OK) == 0) return {chosen, url};
    std::vector<std::string> words;
    for (const std::string_view word : proc::split(chosen, " "))
        words.emplace_back(word == "%s" ? url : word);
    if (!words.empty() && std::ranges::count(words, url) == 0) words.push_back(url);
    return words;
}

}  // namespace

Redirect::Redirect(const std::string& configured)
    : listener_(must(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket")) {
    const std::uint16_t port = parse_url(configured).value_or(Url{}).address.port;
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* any_address = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int on = 1;
    ::setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (::bind(listener_.get(), any_address, size) != 0 || ::listen(listener_.get(), max_visitors) != 0)
        refuse("cannot listen on 127.0.0.1:{}: {}; free that port, or change redirect_uri", port,
               last_error());
    must(::getsockname(listener_.get(), any_address, &size), "find the port");
    uri_ = configured.empty() ? fmt::format("http://127.0.0.1:{}/callback", ntohs(address.sin_port))
                              : configured;
}

Query Redirect::await(const std::string& state) const {
    Source keyboard{open_keyboard()};
    std::list<Source> visitors;
    for (const Millis until = now() + patience; now() < until;) {
        std::vector<pollfd> watched{{listener_.get(), POLLIN}, {keyboard.fd.get(), POLLIN}};
        for (const Source& visitor : visitors) watched.push_back({visitor.fd.get(), POLLIN});
        ::poll(watched.data(), watched.size(), 1000);

        std::optional<Query> answer = watched[1].revents != 0 ? hear_operator(keyboard, state) : std::nullopt;
        std::size_t next = 2;
        for (Source& visitor : visitors) {
            if (watched[next++].revents != 0 && !answer) answer = hear_visitor(visitor, state);
        }
        if (answer) return std::move(*answer);
        visitors.remove_if([](const Source& visitor) { return !visitor.fd; });
        if (Fd visitor{::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)})
            visitors.push_back({std::move(visitor)});
        if (visitors.size() > max_visitors) visitors.pop_front();
    }
    refuse("no answer came from the browser within 10 minutes; run the command again");
}

std::optional<Query> query_of(std::string_view address) {
    address = address.substr(0, address.find('#'));
    http::take_until(address, '?');
    Query query;
    while (!address.empty()) {
        std::string_view field = http::take_until(address, '&');
        if (field.empty()) continue;
        const auto name = http::decode_field(http::take_until(field, '='));
        const auto value = http::decode_field(field);
        if (!name || !value || !query.emplace(*name, *value).second) return std::nullopt;
    }
    if (query.empty()) return std::nullopt;
    return query;
}

// The shell only puts the browser in the background, so that it outlives the login. It reads none of the
// words.
void open_in_browser(const std::string& url) {
    const std::vector<std::string> words = browser_command(url);
    if (words.empty()) return;
    Command command{.argv = {"/bin/sh", "-c", "\"$@\" &", "sh"}, .env = whole_environment()};
    command.argv.insert(command.argv.end(), words.begin(), words.end());
    const Process shell(command);
    std::ignore = wait_readable(shell.pidfd(), Millis(5000));
}

}  // namespace cordon::inspector::oauth
