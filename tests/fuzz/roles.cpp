// The messages between roles. The first byte picks a channel, and the rest plays the role at its far end.
#include <sys/mman.h>

#include "bridge/gateway.hpp"
#include "gatewayd/guard/connections.hpp"
#include "gatewayd/guard/sinks/collection.hpp"
#include "tests/fuzz/courier_messages.hpp"
#include "tests/fuzz/peer.hpp"

namespace cordon::fuzz {
namespace {

enum Channel : std::uint8_t {
    from_courier,
    from_guard,
    from_collector,
    from_relay,
    from_dialer,
    channel_count
};

// Most changes to a raw stream only spoil a size, so the input gives fields. This kind gives raw bytes.
constexpr std::uint8_t raw_kind = 0xff;

using Framing = std::string (*)(std::uint8_t kind, std::uint8_t id, std::uint16_t detail,
                                std::string_view body);

std::string compose_stream(Choices choices, Framing frame) {
    std::string stream;
    while (!choices.rest.empty()) {
        const std::uint8_t kind = choices.byte();
        const std::uint8_t id = choices.byte();
        if (kind == raw_kind) {
            stream += choices.bytes(id);
            continue;
        }
        const std::uint16_t detail = choices.number();
        stream += frame(kind, id, detail, choices.part());
    }
    return stream;
}

std::string seed_message(auto kind, char id, std::size_t detail, std::string_view body = {}) {
    return std::string{static_cast<char>(kind), id} + as_number(detail) + as_part(body);
}

std::string seed_raw(std::string_view bytes) {
    return std::string{static_cast<char>(raw_kind), static_cast<char>(bytes.size())}.append(bytes);
}

// What the owner of a transfer can see.
struct Received {
    long status = 0;
    std::string content_type, body, failure;
    bool done = false, secret_removed = false;

    bool operator==(const Received&) const = default;
};

Received received_by(const gatewayd::Transfer& transfer) {
    return {.status = transfer.status(),
            .content_type = transfer.header("content-type"),
            .body = std::string(transfer.body.view()),
            .failure = std::string(transfer.failure()),
            .done = transfer.done(),
            .secret_removed = transfer.secret_removed()};
}

// As the owners of transfers 1 and 2 were last told. Transfer 3 has been cancelled.
std::array<Received, 2> receive_from_courier(const std::vector<std::string_view>& reads) {
    const Peer courier(gatewayd_slot::first_courier);
    gatewayd::Http http(courier_plan());
    const gatewayd::Route& route = http.route(courier_endpoint());
    std::array<Received, 2> told;
    std::array<std::optional<gatewayd::Transfer>, 3> transfers;
    for (std::size_t i = 0; i < transfers.size(); ++i) {
        const gatewayd::Transfer::Request request{.url = route.url, .tell_head = i == 0};
        transfers.at(i).emplace(http, route, request, [&told, &transfers, i] {
            HOLDS(i < told.size() && !told.at(i).done);
            told.at(i) = received_by(*transfers.at(i));
        });
    }
    transfers.back().reset();
    for (const std::string_view bytes : reads) {
        courier.say(bytes);
        turn_loop();
    }
    courier.hang_up();
    turn_loop();
    return told;
}

// Every transfer ends, once. It holds only what was sent under its id, and is whole only with all of that.
void check_from_courier(Choices choices) {
    const Cuts cuts(choices);
    const std::string stream = compose_stream(
        choices, [](std::uint8_t kind, std::uint8_t id, std::uint16_t detail, std::string_view body) {
            return courier_message(static_cast<courier::Kind>(kind), id, detail, body);
        });
    const std::array<Received, 2> told = receive_from_courier({stream});
    HOLDS(told == receive_from_courier(cuts.of(stream)));

    const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; };
    for (std::size_t i = 0; i < told.size(); ++i) {
        const Received& got = told.at(i);
        std::string sent;
        bool marked = false;
        bool ended_whole = false;
        for (const auto& [header, body] : courier_messages(stream)) {
            if (header.id != i + 1) continue;
            if (header.kind == courier::Kind::data) sent += body;
            if (header.kind == courier::Kind::removed) marked = true;
            if (header.kind != courier::Kind::end) continue;
            ended_whole = header.detail == static_cast<int>(courier::End::whole);
            break;
        }
        HOLDS(got.done && sent.starts_with(got.body));
        HOLDS(std::ranges::none_of(got.content_type, is_control));
        if (!got.failure.empty()) continue;
        HOLDS(ended_whole && got.body == sent && got.secret_removed == marked);
        HOLDS(got.status >= 200 && got.status <= 999);
    }
}

// Each call hears the messages with its id, in order, up to its last. Call 3 cancels itself at its first.
void check_from_guard(Choices choices) {
    const Cuts cuts(choices);
    std::string stream = compose_stream(
        choices, [](std::uint8_t kind, std::uint8_t id, std::uint16_t detail, std::string_view body) {
            const wire::Header header = wire::header(static_cast<wire::Kind>(kind), id, body.size(), detail);
            return std::string(header.bytes()).append(body);
        });
    constexpr std::uint32_t calls = 3;
    using Heard = std::pair<std::uint32_t, std::string>;  // The call, or 0 for the input, and the body.

    std::vector<Heard> expected;
    std::set<std::uint32_t> open{1, 2, calls};
    std::string_view unread = stream;
    while (const auto header = framing::peek<wire::Header>(unread)) {
        const auto body = framing::body(*header, unread);
        if (!body) break;
        const wire::Kind kind = header->kind;
        // The bridge rightly exits at such a welcome, which would end the fuzzer too.
        if (kind == wire::Kind::welcome && !json::parse(*body, json::max_depth * 2)) {
            stream.resize(stream.size() - unread.size());
            break;
        }
        unread.remove_prefix(sizeof *header + body->size());
        if (kind == wire::Kind::input) expected.emplace_back(0, *body);
        if (kind == wire::Kind::input || kind == wire::Kind::welcome || !open.contains(header->id)) continue;
        expected.emplace_back(header->id, *body);
        const bool last = kind == wire::Kind::reply || kind == wire::Kind::stream_end;
        if (last || header->id == calls) open.erase(header->id);
    }

    const Peer guard(bridge_slot::gatewayd);
    bridge::Gateway gateway;
    std::vector<Heard> heard;
    gateway.on_input = [&heard](std::string_view body) { heard.emplace_back(0, body); };
    for (std::uint32_t call = 1; call <= calls; ++call) {
        gateway.request(wire::Kind::mcp_call, 0, "{}", [&, call](const wire::Header&, std::string_view body) {
            heard.emplace_back(call, body);
            if (call == calls) gateway.cancel(call);
        });
    }
    for (const std::string_view bytes : cuts.of(stream)) {
        guard.say(bytes);
        turn_loop();
    }
    HOLDS(heard == expected);
    for (const auto& [alias, index] : gateway.terms().tools) HOLDS(index < gateway.terms().tools.size());
}

// What the guard writes to the file in one of its slots.
class Released {
public:
    explicit Released(int slot) : file_(::memfd_create("released", 0)) {
        HOLDS(::dup2(file_.get(), slot) == slot);
    }

    [[nodiscard]] std::string content() const {
        ::lseek(file_.get(), 0, SEEK_SET);
        return read_all(file_.get(), 1 << 20).value();
    }

private:
    Fd file_;
};

// Each message is a byte for its kind, one of choices, and a part. Whatever they are, a journal stays within
// its limit, and what is in it starts with the guard's own line.
void check_from_collector(Choices choices) {
    constexpr std::uint64_t limit = 4096;
    static const Plan plan{.labels = {{"public", 0}},
                           .input_label = 1,
                           .workspace = SinkPlan{.alias = "workspace", .name = "workspace", .ceiling = 1},
                           .home = SinkPlan{.alias = "home", .name = "home", .ceiling = 1},
                           .journal_limit = limit};
    static const gatewayd::Policy policy(plan);
    const Peer collector(gatewayd_slot::collector);
    const Released progress(gatewayd_slot::progress);
    const std::array<Released, 4> journals{Released(gatewayd_slot::changes),
                                           Released(gatewayd_slot::changes_too),
                                           Released(gatewayd_slot::home), Released(gatewayd_slot::home_too)};
    gatewayd::Guard guard(plan, policy, shared_log());
    guard.on_unsaved = [](bool) {};
    gatewayd::Collection collecting(guard, [](Ending) {});
    HOLDS(collecting.begin());
    for (int sent = 0; sent < 32 && !choices.rest.empty(); ++sent) {
        const auto kind = static_cast<workspace::Message::Kind>(choices.byte() % 8);
        const std::uint8_t choice = choices.byte();
        const std::string_view body = choices.part().substr(0, limit);
        if ((choice & 4) != 0) collecting.finish();
        const workspace::Message message{.kind = kind, .part = choice & 3U, .size = body.size()};
        collector.say(std::string(reinterpret_cast<const char*>(&message), sizeof message).append(body));
        for (int round = 0; round < 2; ++round) turn_loop();
    }
    const workspace::Message cancel{.kind = workspace::Message::Kind::cancel};
    collector.say({reinterpret_cast<const char*>(&cancel), sizeof cancel});
    turn_loop();
    for (const Released& journal : journals) {
        const std::string text = journal.content();
        HOLDS(text.size() <= limit && (text.empty() || text.starts_with(workspace::journal_kind)));
    }
}

// A relay is allowed as many connections as have rows, and can add no more failures than that.
void check_from_relay(Choices choices) {
    static const Server server{.name = "s", .destinations = {"a.invalid:1", "b.invalid:2"}};
    std::size_t connections = 0;
    std::size_t failures = 0;
    audit::Log& log = shared_log();
    log.on_row = [&](const audit::Cells& cells, std::string_view) {
        HOLDS(std::ranges::count(server.destinations, cells.back().string()) == 1);
        if (cells[2].string() == "connection") ++connections;
        if (cells[2].string() == "connection_failed") ++failures;
        HOLDS(failures <= connections);
    };
    Peer relay(gatewayd_slot::first_courier);
    const gatewayd::Connections guard_end(server, gatewayd_slot::first_courier, log);
    // An odd size cuts a note in two. With more at once, the guard would wait for a timer.
    for (int read = 0; read < 2; ++read) {
        relay.say(choices.bytes(7));
        turn_loop();
    }
    relay.hear();
    HOLDS(relay.heard.view() == std::string(connections, static_cast<char>(relay::Verdict::allow)));
}

// Whatever the dialer's byte says, an answer is `connected` exactly if a socket came with it.
void check_from_dialer(Choices choices) {
    const Peer dialer(gatewayd_slot::first_courier);
    dial::Answer sent{static_cast<dial::Result>(choices.byte())};
    if (choices.byte() % 2 != 0) sent.socket.reset(::socket(AF_UNIX, SOCK_STREAM, 0));
    HOLDS(dial::send(dialer.fd(), sent));
    const auto answer = dial::receive(gatewayd_slot::first_courier);
    HOLDS(answer && answer->result <= dial::Result::dialer_lost);
    HOLDS((answer->result == dial::Result::connected) == static_cast<bool>(answer->socket));
}

void check_roles(std::string_view input) {
    static constexpr std::array<void (*)(Choices), channel_count> checks{
        check_from_courier, check_from_guard, check_from_collector, check_from_relay, check_from_dialer};
    prepare_process();
    Choices choices{input};
    const auto check = checks.at(choices.byte() % channel_count);
    check(choices);
    turn_loop();
}

Seeds courier_channel_seeds() {
    using enum courier::Kind;
    const std::string start = char{from_courier} + as_number(20) + '\2';
    const std::string opened = seed_message(head, 1, 200, "content-type:text/plain\nx:\ty\n");
    return {start + opened + seed_message(head, 2, 404) + seed_message(data, 1, 0, "one") +
                seed_message(removed, 2, 0) + seed_message(data, 2, 0, "two") +
                seed_message(data, 3, 0, "late") + seed_message(end, 1, 0) + seed_message(end, 2, 0),
            start + seed_message(end, 2, static_cast<int>(courier::End::refused)) + opened +
                seed_raw(courier_message(data, 1, 0, "raw")) + seed_message(end, 4, 0)};
}

Seeds guard_channel_seeds() {
    using enum wire::Kind;
    const std::string start = char{from_guard} + as_number(5) + '\2';
    const std::string terms =
        R"({"protocol":0,"frame":9,"result":true,"aliases":["a","b"],"http":["h"],"models":[{"name":"m"}]})";
    return {start + seed_message(welcome, 0, 0, terms) + seed_message(input, 0, 0, "{}") +
                seed_message(reply, 1, 0, "{}") + seed_message(reply, 1, 0, "again"),
            start + seed_message(stream_head, 2, 200, "\r\n") + seed_message(chunk, 3, 0, "a") +
                seed_message(chunk, 2, 0, "b") + seed_raw(wire::header(pulse, 0, 0, 0).bytes()) +
                seed_message(stream_end, 2, 1) + seed_message(chunk, 3, 0, "c")};
}

Seeds roles_seeds() {
    const std::string checkpoint =
        std::string{1, 0} + as_part("") + std::string{2, 0} + as_part("text") + std::string{3, 0, 0};
    Seeds seeds{char{from_collector} + checkpoint + checkpoint + std::string{6, 4, 0},
                char{from_collector} + std::string{0, 1, 0, 4, 0, 0, 5, 0, 0},
                std::string{from_relay, 0, 0, 1, 0, 1, 2, 2, 0, 0, 4, 0, 1}, std::string{from_dialer, 0, 1}};
    for (const std::string& seed : courier_channel_seeds()) seeds.push_back(seed);
    for (const std::string& seed : guard_channel_seeds()) seeds.push_back(seed);
    return seeds;
}

const Target roles_target("roles", check_roles, roles_seeds);

}  // namespace
}  // namespace cordon::fuzz
