"""The requests that make one call: the handshake, a session, and one prompt."""

import asyncio
import json
import re
from pathlib import Path
from urllib.parse import quote

import acp
from acp import schema
from pydantic import ValidationError

from frontier.agents.acp import wire
from frontier.agents.acp.bridge.client import AcpClient
from frontier.text import mentions_path

VERSION = 1  # of the protocol. In the next, the answer to a prompt no longer ends the turn.
_HANDSHAKE_TIMEOUT = 120.0  # seconds. A program that is not in ACP mode may wait for ever.
_REPLAY_QUIET_TIME = 0.5  # seconds without an update, after which a replay is taken to be over


class AcpDialogue:
    def __init__(self, request: wire.AcpRequest, writer: asyncio.StreamWriter, reader: asyncio.StreamReader) -> None:
        self.client = AcpClient(request.access)
        self._request = request
        # The SDK answers "no such method" to what a client leaves out, but its types want every method.
        self._agent = acp.connect_to_agent(self.client, writer, reader)  # type: ignore[arg-type]

    async def run(self, prompt: str) -> wire.AcpOutcome | None:
        """Make the call, and return its outcome, or None if only the handshake was wanted.

        Raises ConnectionError if the agent goes away.
        """
        try:
            # The agent is offered no files and no terminal, so it uses its own tools.
            greeting = await asyncio.wait_for(self._agent.initialize(protocol_version=VERSION), _HANDSHAKE_TIMEOUT)
            if greeting.protocol_version != VERSION:
                return wire.AcpBreakdown(f"speaks version {greeting.protocol_version} of ACP, and not {VERSION}")
            info = greeting.agent_info
            wire.emit(wire.AcpGreeting(f"{info.title or info.name} {info.version}" if info else ""))
            if self._request.greet_only:
                return None
            session = await self._open_session(greeting.agent_capabilities or schema.AgentCapabilities())
            return await self._send_prompt(session, prompt)
        except acp.RequestError as error:
            return wire.AcpError(error.code if isinstance(error.code, int) else 0, _error_message(error))
        except ValidationError as error:
            return wire.AcpBreakdown(f"gave an answer that is no {error.title} of ACP")
        except TimeoutError:
            return wire.AcpBreakdown(f"did not answer ACP's greeting in {_HANDSHAKE_TIMEOUT:.0f} seconds")

    async def cancel(self) -> bool:
        """Ask the agent to end its turn, and return whether there was a turn to cancel."""
        self.client.is_cancelled = True
        if self.client.session:
            await self._agent.cancel(session_id=self.client.session)
        return bool(self.client.session)

    async def _open_session(self, capabilities: schema.AgentCapabilities) -> str:
        """Start a session, or resume or load the requested one, and return its id."""
        cwd, session = self._request.cwd, self._request.session
        resumes = capabilities.session_capabilities is not None and capabilities.session_capabilities.resume is not None
        if not session:
            session = (await self._agent.new_session(cwd=cwd, mcp_servers=[])).session_id
            wire.emit(wire.AcpSession(session if resumes or capabilities.load_session else ""))
        elif resumes:
            await self._agent.resume_session(session_id=session, cwd=cwd, mcp_servers=[])
            wire.emit(wire.AcpSession(session))
        else:
            await self._agent.load_session(session_id=session, cwd=cwd, mcp_servers=[])
            wire.emit(wire.AcpSession(session))
            await self._wait_for_replay_to_end()
        return session

    async def _wait_for_replay_to_end(self) -> None:
        """Wait until a loaded session has replayed its old messages, which hold an old report.

        An agent may answer the request to load before it has sent them all.
        """
        count = -1
        while count != self.client.ignored_messages:
            count = self.client.ignored_messages
            await asyncio.sleep(_REPLAY_QUIET_TIME)

    async def _send_prompt(self, session: str, prompt: str) -> wire.AcpOutcome:
        self.client.session = session
        text = schema.TextContentBlock(type="text", text=prompt)
        answer = await self._agent.prompt(session_id=session, prompt=[text, *self._attachments(prompt)])
        return wire.AcpStop(answer.stop_reason, self.client.pop_message())

    def _attachments(self, prompt: str) -> list[schema.ResourceContentBlock]:
        """Return links to the files that frontier wrote for this call, such as a long diff.

        An agent may be unable to read anything else outside its `cwd`.
        """
        files = (file for file in sorted(Path(self._request.scratch).glob("*")) if file.is_file())
        return [
            schema.ResourceContentBlock(type="resource_link", name=file.name, uri=_file_uri(file))
            for file in files
            if mentions_path(prompt, str(file))
        ]


def _file_uri(file: Path) -> str:
    """Return a file's URI. Gemini CLI does not undo escapes, so only what would change the meaning is escaped."""
    return "file://" + re.sub(r"[%?#\\]", lambda match: quote(match[0]), str(file))


def _error_message(error: acp.RequestError) -> str:
    # JSON-RPC calls every fault an "Internal error", which would read as an outage of the model's service.
    message = re.sub(r"^Internal error\b:?\s*", "", str(error))
    details = error.data.get("details", error.data) if isinstance(error.data, dict) else error.data
    if details:
        message += " " + (details if isinstance(details, str) else json.dumps(details, ensure_ascii=False))
    return message.strip() or "no reason given"
