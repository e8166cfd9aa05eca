"""Bad input on the loopback: a bounded refusal in the API's own shape, an audit row, and the run goes on."""
import json

from harness.loopback import body, http_agent

PATHS = ["/mcp", "/v1/chat/completions", "/v1/responses", "/v1/messages"]
GOES_ON = """after=json.loads(exchange(tool_call("echo"))["body"])["result"]"""
ECHOED = {"content": [{"type": "text", "text": "{}"}]}


def check_refusal(reply, path, status, word):
    assert (reply["status"], reply["whole"]) == (status, True), (path, word)
    assert len(reply["body"]) < 300 and reply["headers"]["Content-Type"] == "application/json"
    got = body(reply)
    error = got.pop("error")
    if path.startswith("/mcp"):
        assert got == {"jsonrpc": "2.0", "id": None} and error["code"] in (-32600, -32700), (path, word)
        return
    assert error["message"] == f"Cordon refused this request: {word}"
    if path.startswith("/v1/messages"):
        assert got == {"type": "error"} and set(error) == {"type", "message"}, (path, word)
    else:
        assert got == {} and (error["code"], error["param"]) == (word, None), (path, word)


def bad_requests(path, canary):
    def raw(headers, content="", method="POST", target=path):
        return f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nX-Note: {canary}\r\n{headers}\r\n{content}"

    def sized(content, headers=""):
        return raw(f"{headers}Content-Length: {len(content)}\r\n", content)

    chunked = "Transfer-Encoding: chunked\r\n"
    return [
        (404, "unknown_path", raw("", target=f"{path}/{canary}")),
        (405, "bad_method", raw("", method="PUT")),
        (426, "upgrade", raw("Connection: Upgrade\r\nUpgrade: websocket\r\n", method="GET")),
        (403, "bad_origin", sized("{}", "Origin: http://page.example\r\n")),
        (400, "bad_http", raw("Content-Length: 5\r\n" + chunked, "0\r\n\r\n")),
        (400, "bad_http", raw(chunked + "Content-Length: 5\r\n", "0\r\n\r\n")),
        (400, "bad_http", raw("Content-Length: 2\r\nContent-Length: 3\r\n", "{} ")),
        (400, "bad_http", raw("Content-Length: 2\r\nContent-Length: 2\r\n", "{}")),
        (400, "bad_http", raw("Content-Length: +2\r\n", "{}")),
        (400, "bad_http", raw("Content-Length : 2\r\n", "{}")),
        (400, "bad_http", raw("Transfer-Encoding: gzip, chunked\r\n", "0\r\n\r\n")),
        (400, "bad_http", raw("Transfer-Encoding: identity\r\n", "{}")),
        (400, "bad_http", raw(chunked, "zz\r\n{}\r\n0\r\n\r\n")),
        (413, "too_large", raw("Content-Length: 99999999999\r\n")),
        (413, "too_large", sized(" " * 8193)),
        (413, "too_large", raw(chunked, ("1000\r\n" + " " * 4096 + "\r\n") * 3 + "0\r\n\r\n")),
        (413, "too_large", raw(f"X-Long: {'x' * 40000}\r\n")),
        (413, "too_large", raw(chunked, "2;" + "x" * 40000)),
        (400, "batch", sized(json.dumps([{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                                          "params": {"name": "echo"}}]))),
        (400, "bad_json", sized("{" + canary)),
        (400, "bad_json", sized('{"model": "a", "model": "b"}')),
        (400, "bad_json", sized('{"a":' * 100 + "1" + "}" * 100)),
    ]


def test_each_bad_request_is_refused_and_audited(either_site):
    site = either_site
    site.tool("echo")
    site.config["limits"]["frame"] = "8KiB"
    cases = [(path, *case) for path in PATHS for case in bad_requests(path, site.canary)]
    cases += [("/", 404, "unknown_path", "GET / HTTP/1.1\r\n\r\n"),
              ("/", 400, "bad_http", "\x16\x03\x01 hello\r\n\r\n"),
              ("/", 404, "unknown_path", "CONNECT localhost:8400 HTTP/1.1\r\n\r\n")]
    http_agent(site, f"""
        for text in given:
            result(**exchange(text))
        result({GOES_ON})
    """)
    run = site.run([text for *_, text in cases])
    assert run.result["after"] == ECHOED
    for (path, status, word, _), reply in zip(cases, run.results[:-1], strict=True):
        check_refusal(reply, path, status, word)
    assert [row["reason"] for row in run.audit("refusal")] == [word for _, _, word, _ in cases]
    assert run.report["denied"] == len(cases) and len(site.received()) == 1
    assert site.canary not in run.stdout and site.canary.encode() not in run.leftovers()


def test_slow_requests_time_out_and_hold_up_no_other(site):
    site.tool("echo")
    starts = [(path, f"POST {path} HTTP/1.1\r\n{rest}") for path in PATHS
              for rest in ("Host: loc", "Content-Length: 500\r\n\r\n{")]
    http_agent(site, f"""
        import select
        links = [connect(text) for text in given]
        dripping = connect("POST /mcp HTTP/1.1\\r\\nContent-Length: 5000\\r\\n\\r\\n")
        result({GOES_ON})
        while not select.select([dripping], [], [], 0.2)[0]:
            dripping.sendall(b" ")
        result(replies=[answer(link) for link in [*links, dripping]])
    """)
    run = site.run([text for _, text in starts])
    assert run.results[0]["after"] == ECHOED
    for (path, _), reply in zip([*starts, ("/mcp", "")], run.result["replies"], strict=True):
        check_refusal(reply, path, 408, "too_slow")
    assert [row["reason"] for row in run.audit("refusal")] == ["too_slow"] * (len(starts) + 1)


def test_idle_connections_make_way_for_one_with_a_request(site):
    site.tool("echo")
    http_agent(site, f"""
        import select
        held = [connect() for _ in range(520)]
        result({GOES_ON})
        closed = select.select(held, [], [], 0)[0]
        held[500].sendall(tool_call("echo").encode())
        result(closed=[held.index(link) for link in closed], served=answer(held[500])["status"])
    """)
    run = site.run()
    assert (run.results[0]["after"], run.result["served"], run.audit("refusal")) == (ECHOED, 200, [])
    assert 0 < len(run.result["closed"]) <= 9 and max(run.result["closed"]) < 500


def test_refusals_and_their_bytes_count_against_the_budgets(site):
    http_agent(site, """
        while True:
            exchange(request(*given))
    """)
    site.config["limits"].update(calls=20, output="64KiB")
    run = site.run(["/nowhere"])
    assert (run.code, run.ending, len(run.audit("refusal"))) == (4, "call_limit", 20)
    run = site.run(["/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized", "params": {"x": "x" * 4000}}])
    assert (run.code, run.ending) == (4, "output_limit")


def test_what_ordinary_clients_do_is_served(site):
    site.tool("echo")
    http_agent(site, r"""
        text = tool_call("echo")
        head, content = text.split("\r\n\r\n")
        start = "POST /mcp?x=1 HTTP/1.1\r\nhOsT: 127.0.0.1:8400\r\nOrigin: http://localhost:3000\r\n"
        replies = [exchange(start + "Transfer-Encoding: chunked\r\n\r\n"
                            + "".join(f"1\r\n{letter}\r\n" for letter in content) + "0\r\nTrailer: x\r\n\r\n"),
                   exchange(text.replace("HTTP/1.1", "HTTP/1.0")),
                   exchange(request("/mcp", content, "Connection: Upgrade\r\nUpgrade: h2c\r\n"))]
        link = connect(head + "\r\nExpect: 100-continue\r\n\r\n")
        interim = link.recv(100).decode()
        link.sendall(content.encode())
        replies.append(answer(link))
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for letter in text:
            link.sendall(letter.encode())
        replies.append(answer(link))
        link.sendall((text + request("/mcp", content, "Connection: close\r\n")).encode())
        result(replies=replies, interim=interim, pipelined=link.makefile().read().count("200 OK"))
    """)
    run = site.run()
    assert [body(reply)["result"] for reply in run.result["replies"]] == [ECHOED] * 5
    assert (run.result["interim"], run.result["pipelined"]) == ("HTTP/1.1 100 Continue\r\n\r\n", 2)
    assert run.audit("refusal") == []
