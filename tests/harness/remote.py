"""Loopback HTTP servers that record what they are sent: an MCP server, a proxy, and their certificates."""
import json
import os
import secrets
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

from fixtures.peer import MODERN, Peer


def helpers(run, role):
    """A live run's processes in one of gatewayd's roles, in the order in which they were started."""
    return [each for each in run.inspector.children() if each.read("cmdline").split("\0")[1:2] == [role]]


def has_reported_hang_ups(courier):
    """A courier closes a connection before it tells the guard, so it must also have gone back to sleep."""
    try:
        protocols = [os.getxattr(fd, "system.sockprotoname") for fd in Path(f"/proc/{courier.pid}/fd").iterdir()
                     if fd.is_socket()]
    except FileNotFoundError:  # It is closing one.
        return False
    return not any(name.startswith(b"TCP") for name in protocols) and courier.status("State")[0] == "S"


class Authority:
    """A private CA in `folder`."""

    def __init__(self, folder, name):
        self.folder, self.name = folder, name
        self.file = self.make(name)

    def make(self, name, *options):
        stem = self.folder / name
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-days", "2", "-subj", f"/CN={name}", "-keyout", f"{stem}.key", "-out", f"{stem}.pem",
                        *options], check=True, capture_output=True)
        return self.folder / f"{name}.pem"

    def context(self, names="DNS:localhost,IP:127.0.0.1"):
        leaf = self.make("leaf-" + secrets.token_hex(4), "-CA", self.file, "-CAkey", self.file.with_suffix(".key"),
                         "-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(leaf, leaf.with_suffix(".key"))
        return context


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.message = json.loads(self.body) if self.headers.get("Content-Type") == "application/json" else {}
        self.record = SimpleNamespace(verb=self.command, path=self.path, headers=self.headers, body=self.body,
                                      message=self.message, port=self.client_address[1], closed=False)
        self.server.requests.append(self.record)
        if not self.server.intercept(self):
            self.server.answer(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = serve

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Type": "application/json", "Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def begin_events(self, **headers):
        self.reply(200, Content_Type="text/event-stream", Content_Length=None, Transfer_Encoding="chunked", **headers)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        return True

    def hold(self):
        """Says no more until the client hangs up."""
        try:
            self.rfile.read(1)
        finally:
            self.record.closed = self.close_connection = True
        return True

    def drop(self):
        self.close_connection = True
        return True


class Listener(socketserver.ThreadingTCPServer):
    """`intercept` is given each exchange first, and returns whether it has dealt with it."""
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, tls=None, address="127.0.0.1", port=0):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), Exchange)
        self.tls, self.requests, self.connections = tls, [], []
        self.intercept = lambda exchange: False
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, address):
        try:
            self.connections.append(request)
            if self.tls:
                request = self.connections[-1] = self.tls.wrap_socket(request, server_side=True)
            super().finish_request(request, address)
        except OSError:
            pass  # Clients hang up and refuse certificates.
        finally:
            request.close()

    def answer(self, exchange):
        exchange.reply(200)

    def hang_up(self):
        for connection in self.connections:
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def close(self):
        self.shutdown()
        self.hang_up()
        self.server_close()


class Proxy(Listener):
    """Tunnels to one loopback port, whatever name it is asked for."""

    def __init__(self, target, tls=None):
        super().__init__(tls)
        self.target = target

    def answer(self, exchange):
        with socket.create_connection(("127.0.0.1", self.target)) as far:
            exchange.reply(200, Content_Length=None)
            other = {exchange.connection: far, far: exchange.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)
        exchange.drop()


class Remote(Listener):
    """fixtures/peer.py over Streamable HTTP. `style` is "json", "events", or "dribble": CRLF, a byte a chunk."""

    def __init__(self, era="legacy", style="events", tls=None, address="127.0.0.1", port=0, **settings):
        super().__init__(tls, address, port)
        self.peer, self.style, self.sessions = Peer(era, **settings), style, set()

    def received(self, method="tools/call"):
        return [each.message for each in self.requests if each.message and method in (None, each.message.get("method"))]

    def answer(self, exchange):
        message, headers = exchange.message, {}
        if message.get("method") == "initialize" and not self.peer.modern:
            headers["Mcp_Session_Id"] = secrets.token_hex(8)
            self.sessions.add(headers["Mcp_Session_Id"])
        elif not self.peer.modern and exchange.headers["Mcp-Session-Id"] not in self.sessions:
            return exchange.reply(404 if exchange.headers["Mcp-Session-Id"] else 400)
        if self.peer.modern and exchange.headers["MCP-Protocol-Version"] != MODERN:
            return exchange.reply(400)
        if exchange.command == "DELETE":
            return exchange.reply(200)

        def event(item):
            data = b": comment\n\nevent: message\ndata: %s\n\n" % json.dumps(item, ensure_ascii=False).encode()
            pieces = [bytes([byte]) for byte in data.replace(b"\n", b"\r\n")] if self.style == "dribble" else [data]
            try:
                for piece in pieces:
                    exchange.chunk(piece)
            except (OSError, ValueError):
                pass  # A listener that has left.

        def whole(item):
            if "method" not in item:
                exchange.reply(200, json.dumps(item).encode(), **headers)

        if exchange.command == "GET":
            self.peer.listeners.append(event)
            exchange.begin_events()
            return exchange.hold()
        if "method" not in message or "id" not in message:
            self.peer.handle(message, None)
            return exchange.reply(202)
        streams = self.style != "json" or message["method"] == "subscriptions/listen"
        if streams:
            exchange.begin_events(**headers)
        if self.peer.handle(message, event if streams else whole):
            return exchange.hold()
        return streams and exchange.chunk(b"")
