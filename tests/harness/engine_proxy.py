"""A proxy in front of the private Docker daemon, which a test can make lie, fail or hang up."""
import contextlib
import http.client
import json
import re
import select
import socket
import socketserver
import threading
from dataclasses import dataclass


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def verb(self):
        """One of _ping, info, image, create, inspect, attach, wait, start, list and delete."""
        path = re.sub(r"^/v[\d.]+|\?.*", "", self.target).split("/")[1:]
        if self.method == "DELETE":
            return "delete"
        if path[-1] == "json":
            return "image" if path[0] == "images" else "inspect" if len(path) == 3 else "list"
        return path[-1]


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        headers = http.client.parse_headers(self.rfile)
        request = Request(method, target, headers, self.rfile.read(int(headers["Content-Length"])))
        proxy = self.server
        proxy.requests.append(request)
        with contextlib.suppress(ConnectionError):
            if request.verb in ("attach", "wait") and request.verb not in proxy.hooks:
                proxy.held[request.verb] = self.connection
                return self.splice(request)
            answer = proxy.hooks.get(request.verb, proxy.forward)(request)
            if isinstance(answer, tuple):
                body = b"" if answer[1] is None else json.dumps(answer[1]).encode()
                answer = (f"HTTP/1.1 {answer[0]} -\r\nApi-Version: {proxy.version}\r\n"
                          f"Content-Length: {len(body)}\r\n\r\n").encode() + body
            self.wfile.write(answer)

    def splice(self, request):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(str(self.server.daemon.socket))
            fields = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
            upstream.sendall(f"{request.method} {unversioned(request)} HTTP/1.1\r\n{fields}\r\n".encode())
            other = {upstream: self.connection, self.connection: upstream}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[source].sendall(data)


def unversioned(request):
    return re.sub(r"^/v[\d.]+", "", request.target)


class EngineProxy(socketserver.ThreadingUnixStreamServer):
    """`hooks` maps a verb to a function from a Request to (status, JSON value), or to raw bytes."""

    daemon_threads = True

    def __init__(self, path, daemon):
        super().__init__(str(path), Handler)
        self.daemon, self.version = daemon, "1.41"
        self.hooks, self.requests, self.held = {}, [], {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def forward(self, request):
        status, body = self.daemon.request(request.method, unversioned(request), request.body,
                                           {"Content-Type": "application/json"})
        return status, json.loads(body) if body.startswith((b"{", b"[")) else None

    def edit_answer(self, verb, edit):
        def hook(request):
            status, value = self.forward(request)
            edit(value)
            return status, value
        self.hooks[verb] = hook

    def verbs(self):
        return [request.verb for request in self.requests]

    def hang_up(self, verb):
        self.held[verb].shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.server_close()
