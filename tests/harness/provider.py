"""A scripted model provider on loopback, for Chat Completions, Responses, Messages and Gemini.

    with Provider([Call("lookup", {"id": 7}), Say("It said: {result}")]) as provider:
        ...  # point a model's `url` at provider.url
    provider.requests[0].json, provider.requests[0].headers["authorization"]

A request gets the step numbered by the tool results that it holds, and the last step repeats.
So retries, repeated runs and an agent's side requests (titles, summaries) cannot derail a script.
A step, or the whole script, may also be a function from the Request to a step.
"""

import json
import re
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHAT, RESPONSES, MESSAGES = "openai-chat", "openai-responses", "anthropic-messages"
PATHS = {"/v1/chat/completions": CHAT, "/v1/responses": RESPONSES, "/v1/messages": MESSAGES}
GEMINI = "gemini"
# How a path ends, whatever a cloud puts before it.
ENDINGS = {"/chat/completions": CHAT, "/responses": RESPONSES, "/messages|:(raw|streamRaw)Predict": MESSAGES,
           ":(g|streamG)enerateContent": GEMINI}


@dataclass(kw_only=True)
class Step:
    usage: tuple[int, int] | None = (11, 7)  # Input and output tokens; None reports none.
    delay: float = 0  # Seconds before the status line.
    pause: float | threading.Event = 0  # Waits in mid-reply, after the first content was sent.
    drip: float = 0  # Seconds before each later event of a stream.
    cut: str | None = None  # Stops in mid-reply: "abrupt" breaks the HTTP framing, "clean" keeps it.


@dataclass
class Say(Step):
    """Answers with text. {result} is the last tool result, and {results} is all of them."""
    text: str = "{result}"


@dataclass
class Call(Step):
    """Calls a tool. Where tools sit in namespaces, the name is "namespace.tool"."""
    name: str
    arguments: dict | str  # A string calls a Responses custom tool, which takes free text.


@dataclass
class Fail(Step):
    """Answers with the API's error. {key} is the key that came with the request, as real ones echo it."""
    status: int = 401
    message: str = "Incorrect API key provided: {key}"
    code: str = "invalid_api_key"
    in_stream: bool = False  # Status 200, some text, and then an error event.


@dataclass
class Raw(Step):
    """Answers with exactly these bytes."""
    body: bytes
    status: int = 200
    headers: tuple = (("Content-Type", "application/json"),)
    early: bytes | None = None  # Goes before the pause, and the whole of `body` after it.


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # Names in lower case; repeated headers joined with ", ".
    body: bytes
    abandoned: bool = False  # The client left before the reply was written.

    @property
    def api(self):
        path = self.path.partition("?")[0]
        return next((api for ending, api in ENDINGS.items() if re.search(f"({ending})$", path)), None)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def key(self):
        given = [self.headers.get(name) for name in ("x-api-key", "x-goog-api-key", "api-key", "authorization")]
        return next(filter(None, given), "").removeprefix("Bearer ")

    @property
    def tools(self):
        """The names of the tools on offer."""
        body = self.json
        added = [tool for item in _objects(body.get("input")) for tool in item.get("tools", [])]
        return _tool_names((body.get("tools") or []) + added)

    @property
    def results(self):
        """The text of each tool result, oldest first."""
        body = self.json
        if self.api == RESPONSES:
            return [_text(item.get("output")) for item in _objects(body.get("input"))
                    if item.get("type", "").endswith("_call_output")]
        if self.api == GEMINI:
            return [json.dumps(part["functionResponse"]["response"]) for content in _objects(body.get("contents"))
                    for part in _objects(content.get("parts")) if "functionResponse" in part]
        messages = _objects(body.get("messages"))
        if self.api == CHAT:
            return [_text(message.get("content")) for message in messages if message.get("role") == "tool"]
        return [_text(block.get("content")) for message in messages
                for block in _objects(message.get("content")) if block.get("type") == "tool_result"]


def in_turn(*steps, then=None):
    """A script that answers each request with the next step. One request too many fails, or is answered with `then`."""
    remaining = list(steps)
    return lambda request: then if then and not remaining else remaining.pop(0)


def _objects(value):
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _text(content):
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in _objects(content))


def _tool_names(tools):
    names = []
    for tool in _objects(tools):
        if tool.get("type") == "namespace":
            names += [f"{tool['name']}.{name}" for name in _tool_names(tool["tools"])]
        elif "functionDeclarations" in tool:
            names += _tool_names(tool["functionDeclarations"])
        else:
            names.append(tool.get("function", tool).get("name", tool.get("type")))
    return names


# Each API's function gives the whole reply, and its events in two lists that part in mid-content.

def _halves(step):
    content = step.arguments if isinstance(step, Call) else step.text
    content = content if isinstance(content, str) else json.dumps(content)
    middle = (len(content) + 1) // 2
    return content[:middle], content[middle:]


def _chat(step, body, serial):
    first, second = _halves(step)
    base = {"id": f"chatcmpl-{serial}", "created": 1, "model": body.get("model")}
    usage = {}
    if step.usage:
        usage["usage"] = {"prompt_tokens": step.usage[0], "completion_tokens": step.usage[1],
                          "total_tokens": sum(step.usage)}
    if isinstance(step, Call):
        def call(arguments):
            return {"id": f"call_{serial}", "type": "function",
                    "function": {"name": step.name, "arguments": arguments}}
        finish, message = "tool_calls", {"content": None, "tool_calls": [call(first + second)]}
        deltas = [{"tool_calls": [{"index": 0, **call(first)}]},
                  {"tool_calls": [{"index": 0, "function": {"arguments": second}}]}]
    else:
        finish, message = "stop", {"content": step.text}
        deltas = [{"content": first}, {"content": second}]

    def chunk(delta, reason=None):
        return {**base, "object": "chat.completion.chunk",
                "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    tail = [chunk(deltas[1]), chunk({}, finish)]
    if usage and (body.get("stream_options") or {}).get("include_usage"):
        tail.append({**chunk({}), "choices": [], **usage})
    whole = {**base, "object": "chat.completion", **usage,
             "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}]}
    return whole, [chunk({"role": "assistant", **deltas[0]})], tail + ["[DONE]"]


def _responses(step, body, serial):
    first, second = _halves(step)
    if isinstance(step, Call):
        namespace, _, name = step.name.rpartition(".")
        custom = isinstance(step.arguments, str)
        call, member = ("custom_tool_call", "input") if custom else ("function_call", "arguments")
        item = {"type": call, "id": f"fc_{serial}", "call_id": f"call_{serial}", "name": name,
                member: first + second, **({"namespace": namespace} if namespace else {})}
        at = {"item_id": item["id"], "output_index": 0}
        empty, kind, opening = {member: ""}, f"response.{call}_{member}", []
        closing = [{"type": f"{kind}.done", **at, member: first + second}]
    else:
        part = {"type": "output_text", "text": step.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [part]}
        at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        empty, kind = {"content": []}, "response.output_text"
        opening = [{"type": "response.content_part.added", **at, "part": {**part, "text": ""}}]
        closing = [{"type": f"{kind}.done", **at, "text": step.text},
                   {"type": "response.content_part.done", **at, "part": part}]
    item["status"] = "completed"
    started = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": body.get("model"),
               "status": "in_progress", "error": None, "output": [], "usage": None}
    whole = {**started, "status": "completed", "output": [item]}
    if step.usage:
        whole["usage"] = {"input_tokens": step.usage[0], "output_tokens": step.usage[1],
                          "total_tokens": sum(step.usage), "input_tokens_details": {"cached_tokens": 0},
                          "output_tokens_details": {"reasoning_tokens": 0}}
    head = [{"type": "response.created", "response": started},
            {"type": "response.output_item.added", "output_index": 0,
             "item": {**item, **empty, "status": "in_progress"}},
            *opening, {"type": f"{kind}.delta", **at, "delta": first}]
    tail = [{"type": f"{kind}.delta", **at, "delta": second}, *closing,
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole}]
    for number, event in enumerate(head + tail):
        event["sequence_number"] = number
    return whole, head, tail


def _messages(step, body, serial):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": step.name, "input": step.arguments}
        stop, empty, kind, member = "tool_use", {"input": {}}, "input_json_delta", "partial_json"
    else:
        block = {"type": "text", "text": step.text}
        stop, empty, kind, member = "end_turn", {"text": ""}, "text_delta", "text"
    first, second = ({"type": "content_block_delta", "index": 0, "delta": {"type": kind, member: half}}
                     for half in _halves(step))
    started = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": body.get("model"),
               "content": [], "stop_reason": None, "stop_sequence": None}
    whole = {**started, "content": [block], "stop_reason": stop}
    ending = {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}}
    if step.usage:
        started["usage"] = {"input_tokens": step.usage[0], "output_tokens": 0}
        ending["usage"] = {"output_tokens": step.usage[1]}
        whole["usage"] = started["usage"] | ending["usage"]
    head = [{"type": "message_start", "message": started},
            {"type": "content_block_start", "index": 0, "content_block": block | empty}, first]
    return whole, head, [second, {"type": "content_block_stop", "index": 0}, ending, {"type": "message_stop"}]


def _gemini(step, body, serial):
    def reply(part, **ending):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **ending}], "responseId": f"r{serial}"}

    usage = {}
    if step.usage:
        usage["usageMetadata"] = {"promptTokenCount": step.usage[0], "candidatesTokenCount": step.usage[1],
                                  "totalTokenCount": sum(step.usage)}
    if isinstance(step, Call):
        whole = {"functionCall": {"name": step.name, "args": step.arguments}, "thoughtSignature": "c2ln"}
        first, second = {"text": "Calling.", "thought": True}, whole
    else:
        whole, (first, second) = {"text": step.text}, ({"text": half} for half in _halves(step))
    return reply(whole, finishReason="STOP") | usage, [reply(first)], [reply(second, finishReason="STOP") | usage]


_REPLIES = {CHAT: _chat, RESPONSES: _responses, MESSAGES: _messages, GEMINI: _gemini}


def _error(step, request):
    """The error as a body and as an event."""
    error = {"type": step.code, "message": step.message.replace("{key}", request.key)}
    if request.api == MESSAGES:
        return ({"type": "error", "error": error},) * 2
    if request.api == GEMINI:
        return ({"error": {"code": step.status, "message": error["message"], "status": step.code}},) * 2
    body = {"error": {**error, "code": step.code, "param": None}}
    if request.api == RESPONSES:
        return body, {"type": "response.failed", "response": {"status": "failed", **body}}
    return body, body


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n".encode()
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        """Silent: tests read Provider.requests."""

    def serve(self):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body)
        step, serial = self.server.provider.take(request)
        try:
            self.wait(step.delay)
            self.answer(step, request, serial)
        except OSError:
            request.abandoned = self.close_connection = True

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = serve

    def answer(self, step, request, serial):
        if isinstance(step, Raw):
            return self.send_whole(step, step.status, step.body, step.headers)
        if isinstance(step, Fail):
            error, event = _error(step, request)
            if not step.in_stream:
                return self.send_whole(step, step.status, json.dumps(error).encode())
            _, head, _ = _REPLIES[request.api](Say("Half an answer", usage=step.usage), request.json, serial)
            return self.send_stream(step, head, [event])
        if isinstance(step, Say):
            results = request.results
            text = step.text.replace("{results}", "\n".join(results))
            step = Say(**{**vars(step), "text": text.replace("{result}", "".join(results[-1:]))})
        whole, head, tail = _REPLIES[request.api](step, request.json, serial)
        if request.json.get("stream") or ":streamGenerateContent" in request.path:
            return self.send_stream(step, head, tail)
        return self.send_whole(step, 200, json.dumps(whole).encode())

    def send_whole(self, step, status, body, headers=Raw.headers):
        early = getattr(step, "early", None)
        middle = len(body) // 2 if early is None else len(early)
        body = (early or b"") + body
        length = middle if step.cut == "clean" else len(body)
        self.send_head(status, [*headers, ("Content-Length", str(length))])
        if self.command != "HEAD":
            self.wfile.write(body[:middle])
            self.wait(step.pause)
            self.wfile.write(b"" if step.cut else body[middle:])
        self.close_connection |= step.cut == "abrupt"

    def send_stream(self, step, head, tail):
        self.send_head(200, [("Content-Type", "text/event-stream"), ("Transfer-Encoding", "chunked")])
        self.send_events(head)
        self.wait(step.pause)
        self.send_events([] if step.cut else tail, step.drip)
        if step.cut == "abrupt":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def send_events(self, events, drip=0):
        for event in map(_event, events):
            self.wait(drip)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def wait(self, until):
        closing = self.server.provider.closing
        if isinstance(until, threading.Event):
            while not until.wait(0.05) and not closing.is_set():
                continue
        elif until:
            closing.wait(until)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        # Killing a client is what many tests do; anything else is a fault in the script.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Provider:
    def __init__(self, script=(Say("Hello from the mock."),), port=0):
        self.script = script
        self.requests = []
        self.closing = threading.Event()
        self._arrival = threading.Condition()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.provider = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def saw(self, text):
        """Whether the text was anywhere in any request."""
        return any(text in f"{r.path} {r.headers}" or text.encode() in r.body for r in self.requests)

    def wait_for(self, count, timeout=10):
        """Whether that many requests have arrived within the time."""
        with self._arrival:
            return self._arrival.wait_for(lambda: len(self.requests) >= count, timeout)

    def take(self, request):
        """Records a request and gives its step and its number."""
        with self._arrival:
            self.requests.append(request)
            serial = len(self.requests)
            self._arrival.notify_all()
        if request.path.partition("?")[0] in ("/v1/messages/count_tokens", "/v1/responses/input_tokens"):
            return Raw(b'{"input_tokens":%d}' % (len(request.body) // 4)), serial
        if request.path.endswith(":countTokens"):
            return Raw(b'{"totalTokens":%d}' % (len(request.body) // 4)), serial
        if request.path.partition("?")[0].endswith(("/embeddings", "/compact", "EmbedContents", ":embedContent")):
            return Raw(b'{"data":[],"usage":{"prompt_tokens":5,"input_tokens":6,"output_tokens":7}}'), serial
        if request.method != "POST" or request.api is None:
            return Fail(404, "No such path", "not_found_error"), serial
        step = self.script
        if not callable(step):
            step = step[min(len(request.results), len(step) - 1)]
        if callable(step):
            step = step(request)
        # Gemini CLI first asks a small model, for JSON, which model should take the task.
        if request.api == GEMINI and "complexity_score" in json.dumps(request.json.get("generationConfig")):
            return Say('{"complexity_reasoning": "Small", "complexity_score": 1}'), serial
        if isinstance(step, Call) and not request.tools:
            return Say("A side request", usage=step.usage), serial
        return step, serial
