"""A scripted agent that speaks the Agent Client Protocol, by hand: it shares no code with the bridge.

`script.json` in its stage directory has `turns`, a list of steps for each prompt in turn, of which the last repeats.
A step is the name of a `do_` method and its arguments. `answers` replaces its answer to a method, and `sessions` is
"load", "load-late", "resume" or "none". All that it hears goes to `heard.jsonl`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

OPTIONS = [
    {"optionId": k, "name": k, "kind": k} for k in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def lines(path):
    """Return the values of the whole lines, as another agent may be writing the last."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def append(path, value):
    with path.open("a") as file:
        file.write(json.dumps(value) + "\n")


class Agent:
    def __init__(self, stage):
        self.stage = stage
        self.script = json.loads((stage / "script.json").read_text())
        self.sessions = self.script.get("sessions", "load")
        self.session = ""

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def hear(self):
        message = json.loads(sys.stdin.readline() or sys.exit())
        append(self.stage / "heard.jsonl", message)
        return message

    def serve(self):
        while message := self.hear():
            if "id" in message and "method" in message:
                answer = self.script.get("answers", {}).get(message["method"]) or self.answer(message)
                self.send(id=message["id"], **answer)
                if message["method"] == "session/load" and self.sessions == "load-late":
                    time.sleep(0.05)  # as an agent does that reads its history from disk after it has answered
                    self.replay()

    def answer(self, message):
        self.session = message["params"].get("sessionId") or f"session-{os.urandom(4).hex()}"
        match message["method"]:
            case "initialize":
                abilities = {
                    "loadSession": self.sessions != "none",
                    "sessionCapabilities": {"resume": {}} if self.sessions == "resume" else {},
                }
                about = {"name": "scripted", "version": "1.2.3"}
                return {"result": {"protocolVersion": 1, "agentCapabilities": abilities, "agentInfo": about}}
            case "session/new":
                return {"result": {"sessionId": self.session}}
            case "session/load" if self.sessions == "load":
                self.replay()
            case "session/prompt":
                return self.turn()
        return {"result": {}}

    def replay(self):
        for update in lines(self.stage / self.session):
            self.send(method="session/update", params={"sessionId": self.session, "update": update})

    def turn(self):
        turns = self.script["turns"]
        prompts = sum(message.get("method") == "session/prompt" for message in lines(self.stage / "heard.jsonl"))
        for name, *arguments in turns[min(prompts, len(turns)) - 1]:
            if answer := getattr(self, f"do_{name}")(*arguments):
                return answer
        return self.do_stop("end_turn")

    def do_update(self, kind, fields, session=None):
        update = {"sessionUpdate": kind, **fields}
        append(self.stage / self.session, update)
        self.send(method="session/update", params={"sessionId": session or self.session, "update": update})

    def do_say(self, text, message=None, session=None):
        self.do_update(
            "agent_message_chunk", {"content": {"type": "text", "text": text}, "messageId": message}, session
        )

    def do_cost(self, amount, currency="USD"):
        self.do_update("usage_update", {"used": 10, "size": 100, "cost": {"amount": amount, "currency": currency}})

    def do_shell(self, command):
        self.do_update("tool_call", {"toolCallId": os.urandom(4).hex(), "title": command, "kind": "execute"})
        subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)

    def do_ask(self, kind, options=OPTIONS):
        tool = {"toolCallId": kind, "title": f"a tool to {kind}", "kind": kind}
        params = {"sessionId": self.session, "toolCall": tool, "options": options}
        self.send(id=kind, method="session/request_permission", params=params)
        self.hear()

    def do_print(self, line):
        print(line, flush=True)

    def do_die(self):
        subprocess.Popen(["sleep", "600"])  # a server that it leaves, which holds its stdout open
        print("out of memory", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)

    def do_await_cancel(self):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self.do_shell("echo waiting")
        self.hear()

    def do_hang(self):
        self.do_shell("echo waiting")
        time.sleep(600)

    def do_stop(self, reason):
        return {"result": {"stopReason": reason}}

    def do_fail(self, code, message, data=None):
        return {"error": {"code": code, "message": message, "data": data}}


if __name__ == "__main__":
    Agent(Path(sys.argv[1])).serve()
