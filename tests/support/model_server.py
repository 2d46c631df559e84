"""A scripted model on loopback that speaks Anthropic Messages, OpenAI Responses and Gemini.

A script is a function from a `Turn` to the model's next step. It needs no state, so parallel agents can share it.
"""

import itertools
import json
import re
import shlex
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT, CACHED, OUTPUT = 1000, 400, 50  # tokens of every request; INPUT includes CACHED
_ids = itertools.count(1)


@dataclass
class Turn:
    """The conversation so far, as the model sees it."""

    protocol: str
    tools: set
    prompts: list = field(default_factory=list)  # what was said to the model before each of its replies
    results: list = field(default_factory=list)  # of the tool calls since its last reply
    answered: bool = True
    request: dict = field(default_factory=dict, repr=False)  # all that the CLI sent
    headers: dict = field(default_factory=dict, repr=False)

    def hear(self, text):
        if self.answered:
            self.prompts.append("")
            self.results, self.answered = [], False
        self.prompts[-1] += text + "\n"


@dataclass
class Say:
    text: str
    cut: bool = False  # drop the connection in mid-reply
    refusal: bool = False  # the provider's filter ends the reply


@dataclass
class Shell:
    command: str
    context: int = INPUT  # tokens that the request is said to have had; only Anthropic's protocol passes it on


@dataclass
class Read:
    path: str


@dataclass
class Write:
    path: str
    text: str


@dataclass
class Tool:
    """A call of a tool that only one CLI has."""

    name: str
    arguments: dict


@dataclass
class Report:
    """A final report, given as a model would: through Claude Code's tool for that if it is offered, or else as text."""

    data: dict


@dataclass
class Fail:
    status: int
    body: dict
    headers: dict = field(default_factory=dict)


def steps(*sequence):
    """A script that takes these steps in order, for each prompt."""
    return lambda turn: sequence[min(len(turn.results), len(sequence) - 1)]


def _as_offered(step, turn):
    if not isinstance(step, Report):
        return step
    if "StructuredOutput" in turn.tools:
        return Tool("StructuredOutput", step.data)
    return Say(f"Here is my report.\n\n```json\n{json.dumps(step.data)}\n```")


def tool_call(step, turn):
    """The name and arguments that this step has in the CLI that is asking, whether or not it offers the tool."""
    if isinstance(step, Tool):
        return step.name, step.arguments
    if turn.protocol == "openai":
        if isinstance(step, Write):
            step = Shell(f"printf %s {shlex.quote(step.text)} > {shlex.quote(step.path)}")
        return "exec_command", {"cmd": f"cat {shlex.quote(step.path)}" if isinstance(step, Read) else step.command}
    if turn.protocol == "gemini":
        shell, read, write, path = "run_shell_command", "read_file", "write_file", "file_path"
    elif "Read" in turn.tools:
        shell, read, write, path = "Bash", "Read", "Write", "file_path"
    else:
        shell, read, write, path = "bash", "read", "write", "filePath" if "glob" in turn.tools else "path"
    if isinstance(step, Shell):
        return shell, {"command": step.command}
    return (read, {path: step.path}) if isinstance(step, Read) else (write, {path: step.path, "content": step.text})


def _text(content):
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    return content.get("text", "") if isinstance(content, dict) else content or ""


def hear_anthropic(request):
    turn = Turn("anthropic", {tool["name"] for tool in request.get("tools", [])})
    is_report = False
    for message in request["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if message["role"] == "assistant":
            turn.answered = all(block["type"] != "tool_use" for block in blocks)
            is_report = any(block.get("name") == "StructuredOutput" for block in blocks)
        for block in blocks if message["role"] == "user" else ():
            if block["type"] == "tool_result":
                turn.results.append(_text(block.get("content")))
                turn.answered = turn.answered or (is_report and not block.get("is_error"))
            else:
                turn.hear(_text(block))
    return turn


def answer_anthropic(step, turn, request):
    if isinstance(step, Say):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}, "end_turn"
        reason = "refusal" if step.refusal else reason
    else:
        name, arguments = tool_call(step, turn)
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
    context = getattr(step, "context", INPUT)
    usage = {"input_tokens": context - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    if not getattr(step, "cut", False):
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}


def hear_openai(request):
    lists = [request, *(item for item in request["input"] if item.get("type") == "additional_tools")]
    tools = [tool for holder in lists for tool in holder.get("tools") or []]
    turn = Turn("openai", {inner.get("name") for tool in tools for inner in tool.get("tools", [tool])})
    for item in request["input"]:
        if item.get("type", "").endswith("_call_output"):
            turn.results.append(_text(item["output"]))
        elif item.get("role") == "user":
            turn.hear(_text(item["content"]))
        elif item.get("role") == "assistant":
            turn.answered = True
    return turn


def answer_openai(step, turn, request):
    n = next(_ids)
    yield {"type": "response.created", "response": {"id": f"resp_{n}"}}
    if isinstance(step, Fail):
        yield {"type": "response.failed", "response": {"id": f"resp_{n}", **step.body}}
        return
    if getattr(step, "refusal", False):
        response = {"id": f"resp_{n}", "incomplete_details": {"reason": "content_filter"}}
        yield {"type": "response.incomplete", "response": response}
        return
    if isinstance(step, Say):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}
    else:
        name, arguments = tool_call(step, turn)
        item = {"type": "function_call", "call_id": f"call_{n}", "name": name, "arguments": json.dumps(arguments)}
        if name not in turn.tools:  # newer models call their tools from JavaScript
            code = f"text(await tools.{name}({json.dumps(arguments)}))"
            item = {"type": "custom_tool_call", "call_id": f"call_{n}", "name": "exec", "input": code}
    if not getattr(step, "cut", False):
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        yield {"type": "response.output_item.done", "item": {"id": f"item_{n}", **item}}
        yield {"type": "response.completed", "response": {"id": f"resp_{n}", "usage": usage}}


def hear_gemini(request):
    turn = Turn(
        "gemini", {f["name"] for tool in request.get("tools", []) for f in tool.get("functionDeclarations", [])}
    )
    for content in request["contents"]:
        if content["role"] == "model":
            turn.answered = all("functionCall" not in part for part in content["parts"])
        for part in content["parts"] if content["role"] == "user" else ():
            if "functionResponse" in part:
                turn.results.append("\n".join(map(str, part["functionResponse"]["response"].values())))
            else:
                turn.hear(_text(part))
    return turn


def answer_gemini(step, turn, request):
    if isinstance(step, Say):
        part = {"text": step.text}
    else:
        part = {"functionCall": dict(zip(("name", "args"), tool_call(step, turn), strict=True))}
    candidate = {"content": {"role": "model", "parts": [part]}}
    usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT}
    if getattr(step, "cut", False):
        yield {"candidates": [candidate]}
    elif getattr(step, "refusal", False):
        yield {"candidates": [{"finishReason": "SAFETY"}], "usageMetadata": usage}
    else:
        usage["totalTokenCount"] = INPUT + OUTPUT
        yield {"candidates": [{**candidate, "finishReason": "STOP"}], "usageMetadata": usage}


ROUTES = {
    r"/v1/messages(\?|$)": (hear_anthropic, answer_anthropic),
    r"/v1/responses$": (hear_openai, answer_openai),
    r":streamGenerateContent": (hear_gemini, answer_gemini),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """Refuse WebSockets, as some proxies do."""
        if self.headers.get("Upgrade", "").lower() != "websocket":
            return self.send_error(501)
        self.server.model.refused_upgrades += 1
        self.protocol_version = "HTTP/1.1"  # a WebSocket client takes nothing older
        return self.send(403, "text/plain", "Forbidden", {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = next((route for pattern, route in ROUTES.items() if re.search(pattern, self.path)), None)
        if not route:
            return self.send_error(404)
        request = json.loads(body)
        turn = route[0](request)
        turn.request, turn.headers = request, {name.lower(): value for name, value in self.headers.items()}
        step = self.server.model.step(turn)
        if isinstance(step, Fail) and step.status != 200:
            return self.send(step.status, "application/json", json.dumps(step.body), step.headers)
        events = route[1](step, turn, request)
        text = "".join((f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events)
        return self.send(200, "text/event-stream", text, {})

    def send(self, status, kind, text, headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


class ModelServer:
    """Serves `script` at `url`. What it was asked is kept in `turns`, and what the script raised in `errors`."""

    def __init__(self, script=None):
        self.script = script
        self.turns, self.errors, self.servers = [], [], []
        self.reachable = True
        self.refused_upgrades = 0
        self.port = self.listen().server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def listen(self, listener=None):
        """Serve on a new socket, or on one that listens in another network namespace."""
        if not self.reachable:
            return listener.close()
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=listener is None)
        if listener:
            server.socket.close()
            server.socket = listener
        server.model = self
        self.servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return server

    def step(self, turn):
        if not turn.tools:  # a title or a summary
            return Say("A summary.")
        self.turns.append(turn)
        try:
            return _as_offered(self.script(turn), turn)
        except Exception as error:  # an HTTP error would only be retried
            self.errors.append(error)
            return Say("The script failed.")

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()
        if self.errors:
            raise self.errors[0]
