#include "inspector/oauth/fetch.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <ranges>

#include "common/json/json.hpp"
#include "common/protocol/courier.hpp"
#include "common/protocol/fetcher.hpp"
#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/keeper/tied.hpp"

namespace cordon::inspector::oauth {
namespace {

constexpr Millis request_timeout{20'000};
constexpr int max_redirects = 3;
constexpr std::size_t max_url = 4096;

// A helper, once it has reported itself confined or has said why it cannot start.
class Started {
public:
    Started(Command command, Millis deadline) {
        Pipe report = make_pipe();
        command.slots.give(helper_slot::report, std::move(report.write));
        child_.emplace(command);
        command.slots = {};
        std::array<char, PIPE_BUF> said{};
        const bool spoke = wait_readable(report.read.get(), deadline - now());
        const ssize_t size = spoke ? ::read(report.read.get(), said.data(), said.size()) : 0;
        if (size < 1) refuse("a {} did not start in time; check the network's name servers", command.argv[1]);
        const auto word = static_cast<std::uint8_t>(said[0]);
        if (word == signal_byte::ready) return;
        const bool mistake = word == static_cast<std::uint8_t>(Ending::bad_configuration);
        failure = {mistake ? Ending::bad_configuration : Ending::refused, std::string(&said[1], size - 1)};
    }

    std::optional<Failure> failure;

private:
    std::optional<TiedProcess> child_;
};

// A dialer for one URL, held to some scopes.
class Dialing {
public:
    Dialing(const Endpoint& server, const Url& url, Scopes allowed, Millis deadline) {
        // A proxy looks names up itself, so only an address that is written out can be judged here.
        const bool proxied = !server.proxy.empty();
        if (proxied && (only(scope_of_host(url.address.host).value_or(Scope::internet)) & allowed) == 0)
            return;
        const std::string address = proxied ? advertised_url(server.proxy).address.text()
                                            : fmt::format("{}/{}", url.address.text(), allowed);
        Pipe ends = make_socket_pair();
        Command command{.argv = {sibling("cordon-gatewayd"), "dialer", address}};
        command.slots.give(dialer_slot::first_channel, std::move(ends.read));
        const std::optional<Failure>& failure = dialer_.emplace(std::move(command), deadline).failure;
        if (failure && failure->ending == Ending::refused) throw Failure(*failure);
        if (!failure) channel = std::move(ends.write);
    }

    Fd channel;  // Empty if the host has no address in those scopes.

private:
    std::optional<Started> dialer_;
};

// The server's own headers may be keys, which are not for other hosts.
Command courier_for(const Endpoint& server, const Url& url, bool is_home) {
    Plan plan;
    Endpoint& endpoint = plan.http.emplace_back().endpoint;
    endpoint = {.url = url.origin(), .proxy = server.proxy, .ca_file = server.ca_file};
    for (const SecretHeader& header : server.headers) {
        const bool for_proxy = !server.proxy.empty() && json::fold_case(header.name) == "proxy-authorization";
        if (is_home || for_proxy) endpoint.headers.push_back(header);
    }
    Command command{.argv = {sibling("cordon-gatewayd"), "courier", "0"}};
    command.slots.give(courier_slot::plan, make_memory_file(pack(plan)));
    return command;
}

Reply run_fetcher(const Request& request, Fd courier, Millis deadline) {
    json::Array headers(request.headers.begin(), request.headers.end());
    const json::Value order = json::Object{
        {"method", request.method}, {"url", request.url}, {"headers", headers}, {"body", request.body}};
    const Fd output = make_memory_file();
    Command command{.argv = {sibling("cordon-gatewayd"), "fetcher"}};
    command.slots.give(STDIN_FILENO, make_memory_file(json::dump(order)));
    command.slots.lend(STDOUT_FILENO, output.get());
    command.slots.give(fetcher::courier_slot, std::move(courier));
    TiedProcess child(command);
    if (!wait_readable(child.process.pidfd(), deadline - now()))
        return Reply(fmt::format("{} it did not answer within 20 s", fetcher::trouble));
    if (child.process.status() != 0) return Reply(fmt::format("{} the fetcher failed", fetcher::trouble));
    return Reply(content_of(output));
}

}  // namespace

Reply::Reply(std::string_view lines) {
    for (const auto part : std::views::split(lines, '\n')) {
        const std::string_view line(part);
        const std::size_t space = line.find(' ');
        if (space != line.npos && std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; }))
            values_.emplace(line.substr(0, space), line.substr(space + 1));
    }
}

int Reply::status() const {
    const std::string digits = text(fetcher::status);
    int number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
}

std::string Reply::text(std::string_view name) const {
    const auto [first, last] = values_.equal_range(name);
    return first != last ? first->second : "";
}

std::vector<std::string> Reply::list(std::string_view name) const {
    std::vector<std::string> items;
    for (auto [next, last] = values_.equal_range(name); next != last; ++next) items.push_back(next->second);
    return items;
}

bool Reply::lists(std::string_view name, std::string_view item) const {
    return std::ranges::count(list(name), item) != 0;
}

Url advertised_url(const std::string& text) {
    const auto url = parse_url(text);
    // A browser reads a backslash as a slash, and would find another host than the one that was judged.
    if (!url || text.size() > max_url || text.find_first_of(" #\\") != text.npos)
        refuse("the server names \"{}\", which is not a usable https URL", text.substr(0, 200));
    return *url;
}

Web::Web(const Endpoint& server, Scope server_scope) : server_(server), server_scope_(server_scope) {
    const auto url = parse_url(server.url);
    if (!url) reject("{} is not a valid URL", server.url);
    home_ = *url;
}

// A name server may lie here. But then TLS fails, as the server is asked only in the scope that was found.
Web::Web(const Endpoint& server) : Web(server, Scope::special) {
    for (const Scope scope : {Scope::internet, Scope::intranet, Scope::loopback}) {
        if (!Dialing(server, home_, only(scope), now() + request_timeout).channel) continue;
        server_scope_ = scope;
        break;
    }
}

Scopes Web::allowed_for(const Url& url) const {
    if (!url.secure && (home_.secure || server_scope_ == Scope::internet)) return 0;
    if (url.origin() == home_.origin()) return only(server_scope_);
    const Scopes no_closer = 2 * only(server_scope_) - 1;
    return url.secure ? no_closer : no_closer & ~only(Scope::internet);
}

void Web::refuse_address(const Url& url) const {
    const char* why = allowed_for(url) == 0 ? "plain http"
                      : url.secure          ? "a more private address than the server's own"
                                            : "plain http to another kind of address than the server's own";
    refuse("OAuth would lead to {}, which is {}; Cordon sends nothing there", url.origin(), why);
}

Url Web::admit(const std::string& url) const {
    Url parsed = advertised_url(url);
    if (allowed_for(parsed) == 0) refuse_address(parsed);
    return parsed;
}

void Web::check(const std::string& url) const {
    const Url parsed = admit(url);
    if (!Dialing(server_, parsed, allowed_for(parsed), now() + request_timeout).channel)
        refuse_address(parsed);
}

Reply Web::fetch(const Request& request) const {
    const Millis deadline = now() + request_timeout;
    const Url url = admit(request.url);
    Dialing dialing(server_, url, allowed_for(url), deadline);
    if (!dialing.channel) refuse_address(url);

    Pipe link = make_socket_pair();
    Command command = courier_for(server_, url, url.origin() == home_.origin());
    command.slots.give(courier_slot::dialer, std::move(dialing.channel));
    command.slots.give(courier_slot::guard, std::move(link.read));
    const Started courier(std::move(command), deadline);
    if (courier.failure) throw Failure(*courier.failure);

    Reply reply = run_fetcher(request, std::move(link.write), deadline);
    if (reply.status() == 0) refuse("{}: {}", url.origin(), reply.text(fetcher::trouble));
    return reply;
}

Reply Web::get(std::string url) const {
    for (int redirects = 0;; ++redirects) {
        Reply reply = fetch({.url = url, .headers = {"Accept: application/json"}});
        const std::string next = reply.text(fetcher::location);
        if (reply.status() / 100 != 3 || next.empty() || redirects == max_redirects) return reply;
        url = next.starts_with('/') ? advertised_url(url).origin().append(next) : next;
    }
}

}  // namespace cordon::inspector::oauth
