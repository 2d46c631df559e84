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
from frontier.text import names_file

VERSION = 1  # of the protocol. In the next, the answer to a prompt no longer ends the turn.
TO_GREET = 120.0  # seconds. A program that is not in ACP mode may wait for ever.
QUIET = 0.5  # seconds without an update, after which a replay is taken to be over


class AcpDialogue:
    def __init__(self, request: wire.AcpRequest, writer: asyncio.StreamWriter, reader: asyncio.StreamReader) -> None:
        self.client = AcpClient(request.access)
        self._request = request
        # The SDK answers "no such method" to what a client leaves out, but its types want every method.
        self._agent = acp.connect_to_agent(self.client, writer, reader)  # type: ignore[arg-type]

    async def hold(self, prompt: str) -> wire.AcpOutcome | None:
        """Returns None after a mere greeting. Raises ConnectionError if the agent goes away."""
        try:
            # It is offered no files and no terminal, so it uses its own tools.
            greeting = await asyncio.wait_for(self._agent.initialize(protocol_version=VERSION), TO_GREET)
            if greeting.protocol_version != VERSION:
                return wire.AcpBreakdown(f"speaks version {greeting.protocol_version} of ACP, and not {VERSION}")
            about = greeting.agent_info
            wire.emit(wire.AcpGreeting(f"{about.title or about.name} {about.version}" if about else ""))
            if self._request.greet_only:
                return None
            session = await self._open(greeting.agent_capabilities or schema.AgentCapabilities())
            return await self._prompt(session, prompt)
        except acp.RequestError as error:
            return wire.AcpError(error.code if isinstance(error.code, int) else 0, _message(error))
        except ValidationError as error:
            return wire.AcpBreakdown(f"gave an answer that is no {error.title} of ACP")
        except TimeoutError:
            return wire.AcpBreakdown(f"did not answer ACP's greeting in {TO_GREET:.0f} seconds")

    async def cancel(self) -> bool:
        """Returns whether there was a turn to cancel."""
        self.client.is_cancelled = True
        if self.client.session:
            await self._agent.cancel(session_id=self.client.session)
        return bool(self.client.session)

    async def _open(self, abilities: schema.AgentCapabilities) -> str:
        cwd, session = self._request.cwd, self._request.session
        resumes = abilities.session_capabilities is not None and abilities.session_capabilities.resume is not None
        if not session:
            session = (await self._agent.new_session(cwd=cwd, mcp_servers=[])).session_id
            wire.emit(wire.AcpSession(session if resumes or abilities.load_session else ""))
        elif resumes:
            await self._agent.resume_session(session_id=session, cwd=cwd, mcp_servers=[])
            wire.emit(wire.AcpSession(session))
        else:
            await self._agent.load_session(session_id=session, cwd=cwd, mcp_servers=[])
            wire.emit(wire.AcpSession(session))
            await self._outwait_the_replay()
        return session

    async def _outwait_the_replay(self) -> None:
        """Loading replays the old messages, an old report among them. An agent may answer before it has sent all."""
        heard = -1
        while heard != self.client.ignored_messages:
            heard = self.client.ignored_messages
            await asyncio.sleep(QUIET)

    async def _prompt(self, session: str, prompt: str) -> wire.AcpOutcome:
        self.client.session = session
        text = schema.TextContentBlock(type="text", text=prompt)
        answer = await self._agent.prompt(session_id=session, prompt=[text, *self._attachments(prompt)])
        return wire.AcpStop(answer.stop_reason, self.client.take_message())

    def _attachments(self, prompt: str) -> list[schema.ResourceContentBlock]:
        """What frontier wrote for this call, such as a long diff. An agent may read nothing else outside its `cwd`."""
        files = (file for file in sorted(Path(self._request.scratch).glob("*")) if file.is_file())
        return [
            schema.ResourceContentBlock(type="resource_link", name=file.name, uri=_uri(file))
            for file in files
            if names_file(prompt, str(file))
        ]


def _uri(file: Path) -> str:
    """Gemini CLI does not undo escapes, so only what would change the meaning is escaped. Parsers take the rest."""
    return "file://" + re.sub(r"[%?#\\]", lambda match: quote(match[0]), str(file))


def _message(error: acp.RequestError) -> str:
    # JSON-RPC calls every fault an "Internal error", which would read as an outage of the model's service.
    message = re.sub(r"^Internal error\b:?\s*", "", str(error))
    details = error.data.get("details", error.data) if isinstance(error.data, dict) else error.data
    if details:
        message += " " + (details if isinstance(details, str) else json.dumps(details, ensure_ascii=False))
    return message.strip() or "no reason given"
