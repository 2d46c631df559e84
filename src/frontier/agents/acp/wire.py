"""What frontier and the bridge say to each other: a request as an argument, and one JSON event a line in return."""

import json
import sys

import msgspec

from frontier.agents.protocol import Access

NO_SDK = 69  # the bridge's exit code when it cannot import the protocol's SDK


class AcpRequest(msgspec.Struct, frozen=True):
    argv: tuple[str, ...]  # the agent's command line
    access: Access = Access.READ
    cwd: str = ""
    scratch: str = ""
    session: str = ""  # the session to resume
    greet_only: bool = False  # find out whether the agent speaks ACP, and open no session


class _Tagged(msgspec.Struct, frozen=True, tag=True):
    pass


class AcpGreeting(_Tagged, frozen=True):
    version: str  # the agent's name and version, if it gives them


class AcpSession(_Tagged, frozen=True):
    id: str  # "" if the agent cannot open a session again


class AcpMessage(_Tagged, frozen=True):
    """A whole message of the agent's, so that a secret is never printed in pieces."""

    text: str


class AcpTool(_Tagged, frozen=True):
    kind: str
    title: str
    path: str = ""
    refused: bool = False


class AcpUsage(_Tagged, frozen=True):
    """The totals of the whole session."""

    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class AcpStop(_Tagged, frozen=True):
    reason: str  # the protocol's word for why the turn ended
    text: str  # the final message


class AcpError(_Tagged, frozen=True):
    """The agent answered a request with an error."""

    code: int
    message: str


class AcpBreakdown(_Tagged, frozen=True):
    """The agent gave no answer, or none that the protocol allows."""

    what: str  # to follow "it "


class AcpCancelled(_Tagged, frozen=True):
    """The job was ended before the turn was."""


AcpOutcome = AcpStop | AcpError | AcpBreakdown | AcpCancelled
AcpEvent = AcpGreeting | AcpSession | AcpMessage | AcpTool | AcpUsage | AcpOutcome

_DECODER: msgspec.json.Decoder[AcpEvent] = msgspec.json.Decoder(AcpEvent)


def emit(event: AcpEvent) -> None:
    line = json.dumps(msgspec.to_builtins(event), ensure_ascii=False)
    sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")  # an agent's text may hold half a surrogate pair
    sys.stdout.buffer.flush()


def read_event(line: str) -> AcpEvent | None:
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeError):  # a killed bridge may leave a torn line
        return None
