// The benchmark's agent and tool. They do as little as possible, so that what is timed is what lies between.
//   native tool                  an MCP server with `echo` and `big`; also answers the relays' bare frames
//   native frames ALIAS COUNT    times calls by frames, padded with PAD bytes if the environment has that
//   native mcp PORT COUNT        times calls over HTTP
//   native stream PORT           times each chunk of a model's stream from the moment stamped in it
//   native ask PORT COUNT        times model requests of 1 MB, to the first byte of each answer
//   native post PORT COUNT PATH  times requests to a web server that sends each body back
// Timings go to stderr as "p50 p99", in nanoseconds. LARGE, in the environment, is the size of `big`. PAYLOAD
// names a file with a JSON value that each call carries, and that `echo` sends back.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

long nanoseconds() {
    timespec time{};
    if (clock_gettime(CLOCK_MONOTONIC, &time) != 0) std::abort();
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void put(int fd, std::string_view bytes) {
    for (ssize_t sent = 0; !bytes.empty(); bytes.remove_prefix(sent)) {
        sent = write(fd, bytes.data(), bytes.size());
        if (sent < 0) _exit(1);
    }
}

struct Reader {
    int fd;
    std::string held;
    std::size_t used = 0;

    void more() {
        static char block[1 << 18];
        const ssize_t got = read(fd, block, sizeof block);
        if (got <= 0) _exit(held.empty() ? 0 : 1);
        held.append(block, got);
    }
    std::string_view bytes(std::size_t count) {
        held.erase(0, used);
        while (held.size() < count) more();
        return {held.data(), used = count};
    }
    std::string_view until(std::string_view end) {
        held.erase(0, used);
        std::size_t from = 0;
        while (held.find(end, from) == held.npos) {
            from = held.size() - std::min(held.size(), end.size());
            more();
        }
        return {held.data(), used = held.find(end, from) + end.size()};
    }
};

std::string_view between(std::string_view text, std::string_view start, std::string_view any_end) {
    const std::size_t at = text.find(start);
    if (at == text.npos) return {};
    text.remove_prefix(at + start.size());
    return text.substr(0, text.find_first_of(any_end));
}

long number(std::string_view text, int base = 10) {
    return std::strtol(std::string(text).c_str(), nullptr, base);
}

int report(std::vector<long> times) {
    if (times.size() > 10)
        times.erase(times.begin(), times.begin() + static_cast<long>(times.size() / 10));  // Warm-up.
    std::ranges::sort(times);
    put(2, std::to_string(times.at(times.size() / 2)) + ' ' +
               std::to_string(times.at(times.size() * 99 / 100)) + '\n');
    return 0;
}

const std::string& payload() {
    static const std::string text = [] {
        std::ostringstream whole;
        if (const char* path = std::getenv("PAYLOAD")) whole << std::ifstream(path).rdbuf();
        return whole.str();
    }();
    return text;
}

[[noreturn]] void tool() {
    std::string large;
    for (Reader in{0};;) {
        const std::string_view line = in.until("\n");
        // A payload may hold any words. Cordon puts the members that matter here before it.
        const std::string_view opening = line.substr(0, line.size() < 4096 ? line.size() : 200);
        const std::string_view method = between(opening, R"("method":")", "\""),
                               id = between(opening, R"("id":)", ",}");
        if (!method.empty() && id.empty()) continue;
        std::string reply = R"({"jsonrpc":"2.0","id":)" + std::string(id.empty() ? "0" : id);
        if (method == "initialize") {
            reply +=
                R"(,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"n","version":"1"}}})";
        } else if (method == "tools/list") {
            reply +=
                R"(,"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}},{"name":"big","inputSchema":{"type":"object"}}]}})";
        } else if (method == "resources/read") {
            reply += R"(,"result":{"contents":[{"uri":"doc://manual/intro","text":")" +
                     std::string(1024, 'x') + "\"}]}}";
        } else if (!method.empty() && method != "tools/call") {
            reply += R"(,"error":{"code":-32601,"message":"Method not found"}})";
        } else if (const std::size_t at = opening.find(R"("data":)"); at != opening.npos) {
            const std::string_view data = line.substr(at + 7, line.rfind(R"(,"end":0)") - at - 7);
            put(1,
                reply + (data.starts_with('"') ? R"(,"result":{"content":[{"type":"text","text":)"
                                               : R"(,"result":{"content":[],"structuredContent":{"data":)"));
            put(1, data);
            reply = data.starts_with('"') ? "}]}}" : "}}}";
        } else if (opening.contains(R"("big")")) {
            // Like a source file: a line break to escape every 64 bytes.
            const char* size = std::getenv("LARGE");
            for (const long wanted = size != nullptr ? number(size) : 4 << 20; std::ssize(large) < wanted;) {
                large.append(62, 'x').append("\\n");
            }
            put(1, reply + R"(,"result":{"content":[{"type":"text","text":")");
            put(1, large);
            reply = "\"}]}}";
        } else {
            reply.append(R"(,"result":{"content":[{"type":"text","text":")")
                .append(between(line, R"("text":")", "\""))
                .append("\"}]}}");
        }
        put(1, reply += '\n');
    }
}

std::string arguments() {
    if (!payload().empty()) return R"("arguments":{"data":)" + payload() + R"(,"end":0})";
    std::string text = R"("arguments":{"amount":5,"path":"/srv/a","text":")" + std::string(1024, 'x');
    if (const char* size = std::getenv("PAD")) text.append(R"(","pad":")").append(number(size), 'x');
    return text + "\"}";
}

int frames(const std::string& alias, long count) {
    Reader in{0};
    const std::string frame = R"({"operation":")" + alias + "\"," + arguments() + "}\n";
    std::vector<long> times;
    for (in.until("\n"); count > 0; --count) {
        const long start = nanoseconds();
        put(1, frame);
        if (in.until("\n").size() < 1024) return 1;  // A denial is no measurement.
        times.push_back(nanoseconds() - start);
    }
    return report(times);
}

struct Client {
    Reader in{socket(AF_INET, SOCK_STREAM, 0)};
    std::string session;

    explicit Client(long port) {
        const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
        const int on = 1;
        if (in.fd < 0 || connect(in.fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
            _exit(1);
        setsockopt(in.fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }

    template <typename Take>
    void post(const std::string& path, const std::string& body, Take take) {
        put(in.fd, "POST " + path + " HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n" +
                       session + "Accept: application/json, text/event-stream\r\nContent-Length: " +
                       std::to_string(body.size()) + "\r\n\r\n" + body);
        const std::string head(in.until("\r\n\r\n"));
        if (const auto id = between(head, "mcp-session-id: ", "\r"); !id.empty())
            session = "mcp-session-id: " + std::string(id) + "\r\n";
        if (!head.contains("chunked")) return take(in.bytes(number(between(head, "ength: ", "\r"))));
        for (long size = 1; size > 0;) {
            size = number(in.until("\r\n"), 16);
            take(in.bytes(size + 2));
        }
    }
};

int mcp(long port, long count, bool reads) {
    Client client(port);
    std::size_t received = 0;
    const auto post = [&](const std::string& members) {
        client.post("/mcp", R"({"jsonrpc":"2.0",)" + members + '}',
                    [&](std::string_view bytes) { received += bytes.size(); });
    };
    post(
        R"("id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"n","version":"1"}})");
    post(R"("method":"notifications/initialized")");
    std::vector<long> times;
    for (; count > 0; --count) {
        const long start = nanoseconds();
        received = 0;
        post("\"id\":" + std::to_string(count) +
             (reads ? R"(,"method":"resources/read","params":{"uri":"doc://manual/intro"})"
                    : R"(,"method":"tools/call","params":{"name":"echo",)" + arguments() + '}'));
        if (received < 1024) return 1;
        times.push_back(nanoseconds() - start);
    }
    return report(times);
}

int stream(long port) {
    std::vector<long> times;
    Client(port).post("/v1/chat/completions", R"({"model":"m","stream":true,"messages":[]})",
                      [&](std::string_view chunk) {
                          if (const long sent = number(between(chunk, R"("created":)", ",")); sent != 0)
                              times.push_back(nanoseconds() - sent);
                      });
    return report(times);
}

int ask(long port, long count) {
    // A long conversation about source files: 500 turns of 2 KB, with an escape in every line.
    std::string turn;
    while (turn.size() < 2000) turn.append(62, 'x').append("\\n");
    std::string body = R"({"model":"m","messages":[{"role":"system","content":"Be brief."})";
    if (!payload().empty()) body += R"(,{"role":"user","content":)" + payload() + '}';
    while (payload().empty() && body.size() < 1'000'000)
        body += R"(,{"role":"user","content":")" + turn + "\"}";
    body += "]}";
    Client client(port);
    std::vector<long> times;
    for (; count > 0; --count) {
        const long start = nanoseconds();
        client.post("/v1/chat/completions", body, [&](std::string_view answer) {
            if (!answer.contains("choices")) _exit(1);
            times.push_back(nanoseconds() - start);
        });
    }
    return report(times);
}

int post(long port, long count, const std::string& path) {
    const std::string body = '{' + arguments() + '}';
    Client client(port);
    std::vector<long> times;
    for (; count > 0; --count) {
        const long start = nanoseconds();
        std::size_t received = 0;
        client.post(path, body, [&](std::string_view bytes) { received += bytes.size(); });
        if (received < 1024) return 1;
        times.push_back(nanoseconds() - start);
    }
    return report(times);
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> args(argv + 1, argv + argc);
    if (args.at(0) == "tool") tool();
    if (args[0] == "frames") return frames(args.at(1), number(args.at(2)));
    if (args[0] == "ask") return ask(number(args.at(1)), number(args.at(2)));
    if (args[0] == "post") return post(number(args.at(1)), number(args.at(2)), args.at(3));
    if (args[0] == "read") return mcp(number(args.at(1)), number(args.at(2)), true);
    return args[0] == "mcp" ? mcp(number(args.at(1)), number(args.at(2)), false) : stream(number(args.at(1)));
}
