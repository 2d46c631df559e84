"""What the agent sends during a turn: updates become events, and requests for permission get their answer."""

from typing import Any

from acp import schema

from frontier.agents.acp import wire
from frontier.agents.protocol import Access

LONGEST_MESSAGE = 1_000_000  # characters; the report is at the end, so the end is kept
# By the protocol's kinds of tool. A worker may use all. "think" is missing because it covers subagents too.
_ALLOWED = {Access.RUN: ("read", "search", "execute"), Access.READ: ("read", "search")}

ToolUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


class AcpClient:
    """The client's side of the protocol, whose methods the SDK calls."""

    def __init__(self, access: Access) -> None:
        self.session = ""  # set as the prompt is sent: whatever comes earlier is a replay
        self.ignored_messages = 0
        self.is_cancelled = False
        self._access = access
        self._chunks: list[str] = []  # of the message that is being written
        self._message_id: str | None = None
        self._tools: dict[str, wire.AcpTool] = {}
        self._usage = wire.AcpUsage(0, 0, None)

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        """Turn an update of the current session into events. Any other session's update is ignored."""
        if session_id != self.session:
            self.ignored_messages += isinstance(update, schema.AgentMessageChunk | schema.UserMessageChunk)
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if text:
                if update.message_id and update.message_id != self._message_id:
                    self.flush_message()
                    self._message_id = update.message_id
                self._chunks.append(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._update_tool(update)
            case schema.UsageUpdate():
                self._update_usage(update)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Allow a tool call once, if the role may make it.

        An option for "always" is never chosen: the agent might save it in the user's settings, for every later role.
        """
        tool = self._update_tool(tool_call)
        is_allowed = self._access is Access.WRITE or tool.kind in _ALLOWED[self._access]
        wanted = "allow_once" if is_allowed else "reject_once"
        chosen = None if self.is_cancelled else next((option for option in options if option.kind == wanted), None)
        if not (is_allowed and chosen):
            wire.emit(wire.AcpTool(tool.kind, tool.title, tool.path, refused=True))
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        )

    def pop_message(self) -> str:
        """Return the message that has been written so far, and start a new one."""
        text = "".join(self._chunks)[-LONGEST_MESSAGE:]
        self._chunks.clear()
        return text

    def flush_message(self) -> None:
        """Print the message so far as activity, and not as the final message."""
        if text := self.pop_message():
            wire.emit(wire.AcpMessage(text))

    def _update_tool(self, update: ToolUpdate) -> wire.AcpTool:
        """Merge an update, which holds only what has changed, into its tool call. Print the call if that is news."""
        known = self._tools.get(update.tool_call_id)
        before = known or wire.AcpTool("other", "")
        # OpenCode asks to read outside the worktree as "other", for a call that it announced as "read".
        kind = update.kind if update.kind and update.kind != "other" else before.kind
        path = update.locations[0].path if update.locations and kind != "execute" else before.path
        tool = self._tools[update.tool_call_id] = wire.AcpTool(kind, update.title or before.title, path)
        if not known:
            self.flush_message()
        if not known or (tool != known and update.status not in ("completed", "failed")):
            wire.emit(tool)
        return tool

    def _update_usage(self, update: schema.UsageUpdate) -> None:
        """Merge an update into the session's usage, and print any change. What it leaves out stays as it was."""
        usage = self._usage
        if tokens := update.cumulative_usage:
            usage = wire.AcpUsage(tokens.input_tokens or 0, tokens.output_tokens or 0, usage.cost_usd)
        if (cost := update.cost) and cost.currency.upper() == "USD":
            is_priced = cost.amount > 0 or (cost.amount == 0 and not update.used)  # else the model has no price
            usage = wire.AcpUsage(usage.input_tokens, usage.output_tokens, cost.amount if is_priced else None)
        if usage != self._usage:
            self._usage = usage
            wire.emit(usage)
