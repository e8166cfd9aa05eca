// What a remote server replies. The first byte picks who reads it: the courier, or the guard's MCP client.
#include <set>

#include "gatewayd/courier/exchange.hpp"
#include "gatewayd/mcp/client.hpp"
#include "tests/fuzz/courier_messages.hpp"
#include "tests/fuzz/peer.hpp"

namespace cordon::fuzz {
namespace {

enum RemoteReader : std::uint8_t {
    courier_of_get,
    courier_of_head,
    legacy_client,
    detecting_client,
    reader_count
};

// Each half has capitals, so that none can come of a header's name being put in lower case.
constexpr std::string_view endpoint_key = "sk-Zq8/xK2mP9vLw4Rt7YbN1cD5f+0hJ";

// What a real Exchange tells the guard of a response that arrives in these reads.
std::string carry_response(std::string_view request, const std::vector<std::string_view>& reads) {
    static courier::Upstream upstream(courier_endpoint());
    upstream.secrets = {std::string(endpoint_key)};
    constexpr int guard_slot = helper_slot::first_free;
    constexpr int server_slot = guard_slot + 1;
    Peer guard(guard_slot);
    const Peer server(server_slot);
    Stream to_guard(Fd(guard_slot), [] {});
    bool over = false;
    courier::Exchange exchange(upstream, to_guard, 1, request,
                               [&over] { HOLDS(!std::exchange(over, true)); });
    server.say(reads.front());
    exchange.start_on_new(Fd(server_slot));
    for (const std::string_view bytes : std::span(reads).subspan(1)) {
        if (over) break;
        server.say(bytes);
        turn_loop();
    }
    server.hang_up();
    if (!over) turn_loop();
    HOLDS(over);
    // The socket holds only so many small messages.
    while (guard.hear()) to_guard.write_now();
    return std::string(guard.heard.view());
}

struct Carried {
    std::uint16_t status = 0;
    std::string fields, content;
    bool marked = false, whole = false;

    bool operator==(const Carried&) const = default;
};

Carried carried_in(std::string_view stream) {
    Carried carried;
    for (const auto& [header, body] : courier_messages(stream)) {
        if (header.kind == courier::Kind::head) {
            carried.status = header.detail;
            carried.fields = body;
        }
        if (header.kind == courier::Kind::data) carried.content += body;
        if (header.kind == courier::Kind::removed) carried.marked = true;
        if (header.kind == courier::Kind::end)
            carried.whole = header.detail == static_cast<int>(courier::End::whole);
    }
    return carried;
}

// As a reader of JSON or of a URL would see it.
std::string without_escapes(std::string_view text) {
    std::string plain;
    for (Choices unread{text}; !unread.rest.empty();) {
        std::size_t lead = 0;
        if (unread.rest.starts_with('%')) lead = 1;
        if (unread.rest.starts_with("\\u00")) lead = 4;
        const std::string digits(unread.rest.substr(lead, 2));
        if (lead > 0 && digits.size() == 2 &&
            digits.find_first_not_of("0123456789abcdefABCDEF") == digits.npos) {
            plain += static_cast<char>(std::stoi(digits, nullptr, 16));
            unread.bytes(lead + 2);
            continue;
        }
        if (unread.rest.starts_with("\\/")) unread.bytes(1);
        plain += unread.bytes(1);
    }
    return plain;
}

void check_for_key(const Carried& carried) {
    using courier::Redactor;
    const std::size_t size = carried.status < 300 ? Redactor::piece_in_content : Redactor::piece_in_errors;
    std::string text = carried.fields + '\n' + carried.content;
    if (text.contains('%') || text.contains('\\')) text += '\n' + without_escapes(text);
    for (Choices pieces{endpoint_key}; !pieces.rest.empty();) HOLDS(!text.contains(pieces.bytes(size)));
}

// No response may make a courier say what the guard takes for a broken protocol: that ends all its calls.
void check_guard_accepts(std::string_view stream, const Carried& carried) {
    const Peer courier(gatewayd_slot::first_courier);
    gatewayd::Http http(courier_plan());
    const gatewayd::Route& route = http.route(courier_endpoint());
    const gatewayd::Transfer transfer(http, route, {.url = route.url}, [] {});
    courier.say(stream);
    turn_loop();
    HOLDS(transfer.done() && transfer.failure() != "courier_lost");
    HOLDS(transfer.whole() == carried.whole && transfer.body.view() == carried.content);
}

// No piece of the key comes out, and the result does not depend on how the response is cut into reads.
void check_courier_reading(std::string_view request, Choices choices) {
    const Cuts cuts(choices);
    const std::string stream = carry_response(request, {choices.rest});
    const Carried at_once = carried_in(stream);
    Carried in_pieces = carried_in(carry_response(request, cuts.of(choices.rest)));
    check_for_key(at_once);
    check_for_key(in_pieces);
    check_guard_accepts(stream, at_once);

    HOLDS(at_once.whole == in_pieces.whole);
    if (!at_once.whole) return;
    // The start of a word of over a KiB is passed on before a key at its end is seen.
    const bool may_have_long_word = at_once.marked && choices.rest.size() > 1024;
    if (may_have_long_word) in_pieces.content = at_once.content;
    HOLDS(at_once == in_pieces);
}

// The low bits of a step's byte. The others pick an open request, counting from the newest.
enum ServerStep : std::uint8_t {
    make_call,
    reply_whole,  // A status, header lines and content.
    reply_head,
    reply_data,
    reply_end,
    mark_removed,
    cancel_call,
    let_time_pass,
    server_steps
};

// A real Client over Streamable HTTP. The input plays a server behind a courier that keeps its protocol.
class RemoteServer {
public:
    explicit RemoteServer(Era era)
        : client_({.endpoint = courier_endpoint(), .era = era}, limits_,
                  {.listing_began = [] {},
                   .listed = [](mcp::Offer, const json::Value&) {},
                   .listing_ended = [](bool) {}},
                  [this](mcp::Receiver& receiver) {
                      return mcp::over_http(http_, courier_endpoint(), limits_.frame, receiver);
                  }) {
        client_.when_settled([] {});
        hear_requests();
    }

    void play(Choices& choices) {
        const std::uint8_t choice = choices.byte();
        const auto step = static_cast<ServerStep>(choice % server_steps);
        if (step == make_call) {
            client_.when_settled([this] { call(); });
        } else if (step == cancel_call) {
            cancel();
        } else if (step == let_time_pass) {
            fire_timers();
        } else if (!open_.empty()) {
            const std::size_t age = choice / server_steps % open_.size();
            reply(step, std::next(open_.rbegin(), static_cast<std::ptrdiff_t>(age))->first, choices);
        }
        turn_loop();
        hear_requests();
    }

    // No call is left waiting once the courier has gone.
    void finish() {
        courier_.hang_up();
        turn_loop();
        fire_timers();
        turn_loop();
        HOLDS(unanswered_.empty() && !client_.trouble().contains("CANARY"));
    }

private:
    struct OpenRequest {
        bool has_head = false, marked = false;
    };

    void call() {
        if (!client_.greeted()) return;
        const std::int64_t serial = ++last_serial_;
        const auto done = [this, serial](const mcp::Answer& answer) {
            HOLDS(unanswered_.erase(serial) == 1);
            if (answer) return HOLDS(answer->is_object() && !speaking_is_marked_);
            // The detail goes into the audit, so it must be none of the server's words.
            HOLDS(!answer.error().detail.contains("CANARY"));
        };
        unsent_.insert(serial);
        unanswered_[serial] =
            client_.call(mcp::by_name(mcp::Offer::tool, "t", R"({"serial":)" + std::to_string(serial) + "}"),
                         {.done = done});
    }

    void cancel() {
        if (unanswered_.empty()) return;
        client_.cancel(unanswered_.begin()->second);
        unanswered_.erase(unanswered_.begin());
    }

    // Waiting for a stream's resumption would take longer than many inputs do.
    static void fire_timers() {
        const auto hasten = [](uv_handle_t* handle, void*) {
            if (handle->type != UV_TIMER || uv_is_active(handle) == 0) return;
            auto* timer = reinterpret_cast<uv_timer_t*>(handle);
            uv_timer_start(timer, timer->timer_cb, 0, 0);
        };
        uv_walk(uv_default_loop(), hasten, nullptr);
    }

    void reply(ServerStep step, std::uint64_t id, Choices& choices) {
        OpenRequest& request = open_.at(id);
        if (step == reply_whole || step == reply_head) {
            const std::uint16_t status = choices.number();
            const std::string_view fields = choices.part();
            if (!std::exchange(request.has_head, true))
                courier_.say(courier_message(courier::Kind::head, id, status, fields));
        }
        if (step == mark_removed && !std::exchange(request.marked, true))
            courier_.say(courier_message(courier::Kind::removed, id, 0));
        // A response from which a secret was removed is not what the server meant, and must be no result.
        speaking_is_marked_ = request.marked;
        if (step == reply_whole || step == reply_data) {
            const std::string_view content = choices.part();
            if (request.has_head && !content.empty())
                courier_.say(courier_message(courier::Kind::data, id, 0, content));
        }
        if (step == reply_whole || step == reply_end) {
            const courier::End how = request.has_head ? courier::End::whole : courier::End::closed;
            courier_.say(courier_message(courier::Kind::end, id, static_cast<std::uint16_t>(how)));
            open_.erase(id);
        }
    }

    void hear_requests() {
        while (courier_.hear()) {
        }
        for (const auto& [header, body] : courier_messages(courier_.heard.view())) {
            if (header.kind == courier::Kind::cancel) open_.erase(header.id);
            if (header.kind != courier::Kind::request) continue;
            open_[header.id] = {};
            check_request(body);
        }
        courier_.heard.clear();
    }

    // Nothing that the server says adds a header to a request, or has a call sent twice.
    void check_request(std::string_view request) {
        static const std::set<std::string_view> known{"Accept",         "Content-Length",      "Content-Type",
                                                      "Last-Event-ID",  "Mcp-Method",          "Mcp-Name",
                                                      "Mcp-Session-Id", "MCP-Protocol-Version"};
        Choices unread{request};
        const auto next_line = [&unread] { return unread.bytes(unread.rest.find('\n') + 1); };
        HOLDS(next_line().ends_with(" /mcp\r\n"));
        std::set<std::string_view> seen;
        for (std::string_view line = next_line(); line != "\r\n"; line = next_line()) {
            const std::string_view name = line.substr(0, line.find(':'));
            HOLDS(known.contains(name) && seen.insert(name).second && line.find('\r') == line.size() - 2);
        }
        if (unread.rest.empty()) return;
        const auto message = json::parse(unread.rest, json::max_depth * 2);
        HOLDS(message.has_value());
        if ((*message)["method"].string() != "tools/call") return;
        HOLDS(unsent_.erase((*message)["params"]["arguments"]["serial"].integer().value_or(0)) == 1);
    }

    Limits limits_{.greeting = std::chrono::hours(1), .frame = 512};
    Peer courier_{gatewayd_slot::first_courier};
    gatewayd::Http http_{courier_plan()};
    std::map<std::uint64_t, OpenRequest> open_;
    std::int64_t last_serial_ = 0;
    std::set<std::int64_t> unsent_;
    std::map<std::int64_t, std::int64_t> unanswered_;  // The client's id for each serial.
    bool speaking_is_marked_ = false;
    mcp::Client client_;
};

void check_client_reading(Era era, Choices choices) {
    RemoteServer server(era);
    for (int step = 0; step < 24 && !choices.rest.empty(); ++step) server.play(choices);
    server.finish();
}

void check_remote(std::string_view input) {
    prepare_process();
    Choices choices{input};
    switch (choices.byte() % reader_count) {
        case courier_of_get: check_courier_reading("GET /\r\n\r\n", choices); break;
        case courier_of_head: check_courier_reading("HEAD /\r\n\r\n", choices); break;
        case legacy_client: check_client_reading(Era::legacy, choices); break;
        default: check_client_reading(Era::detect, choices);
    }
    turn_loop();
}

Seeds response_seeds() {
    const std::string key(endpoint_key);
    const auto cut_at = [](std::size_t offset) { return char{courier_of_get} + as_number(offset) + '\4'; };
    return {cut_at(50) + "HTTP/1.1 200 OK\r\nContent-Length: 40\r\n\r\n{\"a\":\"" + key + "\"}",
            cut_at(70) + "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9;a=b\r\n " +
                key.substr(0, 8) + "\r\n18\r\n" + key.substr(8) + "\r\n0\r\nTrailer: " + key + "\r\n\r\n",
            cut_at(9) + "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 401 No\r\nX: " + key + "\r\n y\r\n\r\nbad " +
                key.substr(0, 8) + "*** \\\"\\u0073k%2dZq8\\/x\\\"",
            cut_at(30) + "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nConnection: close\r\n\r\n" + key,
            char{courier_of_head} + as_number(20) + "\1HTTP/1.1 304 Same\r\nContent-Length: 7\r\n\r\n"};
}

Seeds remote_seeds() {
    const auto step = [](ServerStep what) { return std::string(1, static_cast<char>(what)); };
    const auto whole = [&step](std::size_t status, std::string_view fields, std::string_view content) {
        return step(reply_whole) + as_number(status) + as_part(fields) + as_part(content);
    };
    const auto data = [&step](std::string_view content) { return step(reply_data) + as_part(content); };
    const std::string events =
        step(reply_head) + as_number(200) + as_part("content-type:text/event-stream\n");
    const std::string call = step(make_call);

    const std::string initialized =
        char{legacy_client} +
        whole(200, "mcp-session-id:CANARY\n", R"({"id":1,"result":{"protocolVersion":"2025-06-18"}})") +
        whole(202, "", "");
    const std::string listed = whole(200, "", R"({"id":2,"result":{"tools":[{"name":"t"}]}})");
    const std::string answer = R"({"id":3,"result":{"content":["CANARY"]}})";
    const std::string changing = R"("capabilities":{"tools":{"listChanged":true}}}})";

    Seeds seeds{
        initialized + listed + call + step(mark_removed) + whole(200, "", answer),
        initialized + listed + call + whole(404, "", "CANARY") + call + step(cancel_call),
        initialized + listed + call + events + data("id: 7\nretry: 10\n\n") + step(reply_end) +
            step(let_time_pass) + events + data("data: " + answer + "\n\n"),
        char{legacy_client} +
            whole(200, "", R"({"id":1,"result":{"protocolVersion":"2025-11-25",)" + changing) +
            whole(202, "", "") + events + listed +
            data("data: {\"method\":\"notifications/tools/list_changed\"}\n\n"
                 "data: {\"id\":\"CANARY\",\"method\":\"ping\"}\n\n"),
        char{detecting_client} + whole(200, "", R"({"id":1,"result":{"supportedVersions":["2026-07-28"]}})") +
            listed + call + whole(400, "", R"({"id":3,"error":{"code":-32602,"message":"CANARY"}})"),
        char{detecting_client} +
            whole(400, "", R"({"id":1,"error":{"code":-32022,"data":{"supported":["2026-07-28"]}}})") +
            whole(200, "", R"({"id":2,"result":{"supportedVersions":["2026-07-28"],)" + changing) + events +
            data("data: {\"method\":\"notifications/subscriptions/acknowledged\"}\n\n") +
            whole(200, "", R"({"id":4,"result":{"tools":[],"nextCursor":"c"}})")};
    for (const std::string& seed : response_seeds()) seeds.push_back(seed);
    return seeds;
}

const Target remote_target("remote", check_remote, remote_seeds);

}  // namespace
}  // namespace cordon::fuzz
