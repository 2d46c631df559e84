"""Outcomes from streams that record.py took from the real CLIs."""

import contextlib
import json
import time
from pathlib import Path

import pytest

from frontier.agents.protocol import Access, Call
from frontier.agents.registry import make_agent
from frontier.config import BUILT_IN_AGENTS, Config
from frontier.model.reports import CallEnding, Usage
from frontier.process import Exit, Stop

STREAMS = Path(__file__).parent / "streams"
SAID = "I made the client retry on 429 when it hits a rate limit."
COSTS = {"claude": 0.00696, "codex": None, "pi": 0.00696, "opencode": 0.00534, "gemini": None}
each_agent = pytest.mark.parametrize("name", BUILT_IN_AGENTS)


class Replay:
    def __init__(self, name, case, **call):
        *self.lines, last = (STREAMS / name / f"{case}.jsonl").read_text().splitlines()
        ending = json.loads(last)
        self.resolve, self.stopped, self.activity = ending["recorded_at"], False, []
        self.exit = Exit(ending["exit"], tail="\n".join([*self.lines, ending["stderr"]]))
        self.stream = make_agent(name, Config(), Path()).stream(Call(Access.WRITE, *[Path()] * 4, **call))

    def play(self, lines=None, exit=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "time", lambda: self.resolve)
            try:
                self.activity += filter(None, map(self.stream.feed, self.lines if lines is None else lines))
            except Stop:
                self.stopped = True
            return self.stream.reply(exit or self.exit)


def first_tool(lines):
    """Return the index of the event in which the recorded agent runs its command."""
    events = ('"type":"tool_use"', '"type":"item.started"', '"type":"tool_execution_start"')
    return next(n for n, line in enumerate(lines) if any(event in line for event in events))


@each_agent
@pytest.mark.parametrize("case", ["finished", "down-once"])
def test_a_reply_and_tool_output_that_mention_limits_are_a_success(name, case):
    replay = Replay(name, case)
    reply = replay.play()
    assert (reply.ending, reply.text, reply.why, reply.retry_at) == (CallEnding.FINISHED, SAID, "", None)
    assert reply.session and reply.session in "".join(replay.lines)
    assert reply.usage == Usage(2000, 100, pytest.approx(COSTS[name]))
    assert "echo 'api.py:429" in replay.activity[-2]
    assert replay.activity[-1] == SAID


@each_agent
def test_a_resumed_call_counts_only_itself(name):
    reply = Replay(name, "resumed", session="s", spent=Usage(2000, 100, COSTS[name])).play()
    assert reply.usage == Usage(2000, 100, pytest.approx(COSTS[name]))


def test_a_claude_that_gives_only_running_totals_counts_only_this_call():
    replay = Replay("claude", "resumed", session="s", spent=Usage(2000, 100, COSTS["claude"]))
    reply = replay.play([line.replace("model_usage_since_last_result", "other") for line in replay.lines])
    assert reply.usage == Usage(2000, 100, pytest.approx(COSTS["claude"]))


def test_a_model_with_no_price_has_an_unknown_cost():
    replay = Replay("opencode", "finished")
    assert replay.play([line.replace('"cost":0.00267', '"cost":0') for line in replay.lines]).usage == Usage(2000, 100)


@each_agent
@pytest.mark.parametrize(
    ("case", "ending"),
    [
        *((case, CallEnding.LOCKED_OUT) for case in ("401", "no-key", "credit")),
        *((case, CallEnding.LIMITED) for case in ("429", "429-for-an-hour", "usage-limit", "down", "no-server", "cut")),
        ("overflow", CallEnding.OVERFLOW),
        ("bad-request", CallEnding.NOT_STARTED),  # its message holds the number 429
        ("unknown-session", CallEnding.NOT_STARTED),
    ],
)
def test_failures(name, case, ending):
    reply = Replay(name, case).play()
    assert (reply.ending, reply.text) == (ending, "")
    assert 20 < len(reply.why) < 500
    assert (f"un `{name}" in reply.why) == (ending is CallEnding.LOCKED_OUT)
    assert ("out of credit" in reply.why) == (case == "credit")
    if case != "no-key":
        assert bool(reply.session) == (ending is not CallEnding.NOT_STARTED)


@each_agent
def test_an_unknown_error_after_a_tool_was_used_is_a_crash_that_keeps_its_session(name):
    work, error = Replay(name, "finished"), Replay(name, "bad-request")
    reply = work.play([*work.lines[: first_tool(work.lines) + 1], *error.lines], error.exit)
    assert (reply.ending, bool(reply.session)) == (CallEnding.CRASHED, True)
    assert "429" in reply.why


@pytest.mark.parametrize("kind", ["file_change", "mcp_tool_call", "web_search"])
def test_a_shell_is_not_the_only_tool_of_codex(kind):
    replay = Replay("codex", "bad-request")
    tool = json.dumps({"type": "item.completed", "item": {"type": kind, "changes": []}})
    assert replay.play([tool, *replay.lines]).ending is CallEnding.CRASHED


@pytest.mark.parametrize("name", ["claude", "pi", "opencode", "gemini"])
def test_a_models_refusal_is_the_tickets_own_trouble_though_no_tool_was_used(name):
    assert Replay(name, "refusal").play().ending is CallEnding.CRASHED


@each_agent
def test_before_any_tool_a_time_out_is_a_time_out_and_an_interruption_has_a_session(name):
    replay = Replay(name, "finished")
    reply = replay.play(replay.lines[: first_tool(replay.lines)], Exit(143, timed_out=True))
    assert reply.ending is CallEnding.TIMED_OUT
    assert replay.stream.session == reply.session != ""


@pytest.mark.parametrize(
    ("case", "ending", "quoted"),
    [
        ("disabled", CallEnding.NOT_STARTED, "belongs to a disabled organization"),
        ("no-model", CallEnding.NOT_STARTED, "issue with the selected model"),
        ("long-context", CallEnding.LOCKED_OUT, "Usage credits required for 1M context"),
    ],
)
def test_trouble_with_a_claude_account_is_neither_a_crash_nor_waited_out(case, ending, quoted):
    reply = Replay("claude", case).play()
    assert reply.ending is ending
    assert quoted in reply.why


def test_a_login_that_another_claude_is_refreshing_is_tried_again():
    replay = Replay("claude", "no-key")
    busy = "Another Claude Code process is refreshing it. Try again in a minute, or sign in again with /login"
    result = json.loads(replay.lines[-1]) | {"result": busy}
    assert replay.play([*replay.lines[:-1], json.dumps(result)]).ending is CallEnding.NOT_STARTED


def test_opencode_exits_1_after_an_overflow_that_it_got_past():
    replay = Replay("opencode", "overflow-once")
    assert replay.exit.code == 1
    assert (replay.play().ending, replay.stream.text) == (CallEnding.FINISHED, SAID)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("claude", "401"),
        *(("codex", case) for case in ("429-for-an-hour", "no-server")),
        *(("opencode", case) for case in ("429-for-an-hour", "cut", "overflow", "no-server")),
        *(("gemini", case) for case in ("429", "credit", "no-server")),
    ],
)
def test_hopeless_retries_and_silent_waits_are_stopped(name, case):
    replay = Replay(name, case)
    replay.play()
    assert replay.stopped


def test_codex_is_left_to_finish_its_numbered_tries_and_may_get_past_a_refusal():
    refused, work = Replay("codex", "401"), Replay("codex", "finished")
    tries = [line for line in refused.lines if "Reconnecting" in line]
    assert len(tries) == 5
    assert work.play([*tries, *work.lines]).ending is CallEnding.FINISHED


def test_claude_is_stopped_before_a_long_wait():
    replay = Replay("claude", "429")
    retry = json.loads(replay.lines[1]) | {"retry_delay_ms": 900_000}
    reply = replay.play([replay.lines[0], json.dumps(retry)], Exit(143))
    assert (replay.stopped, reply.ending, reply.retry_at) == (True, CallEnding.LIMITED, replay.resolve + 900)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_subscription_limit_gives_its_reset(name, monkeypatch):
    replay = Replay(name, "usage-limit")
    noise = ["x" * 100] * 100  # so the notice is not in the tail
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")  # Codex gives local time
        time.tzset()
        reply = replay.play([*replay.lines, *noise], Exit(1, tail="\n".join(noise)))
    time.tzset()
    assert (reply.ending, reply.retry_at) == (CallEnding.LIMITED, (replay.resolve // 3600 + 3) * 3600)


def test_gemini_gives_the_wait_that_the_server_asked_for():
    replay = Replay("gemini", "429-for-an-hour")
    assert replay.play().retry_at == replay.resolve + 3600


@each_agent
def test_output_that_ends_early_is_never_a_success(name):
    lines = Replay(name, "finished").lines
    final = max(n for n, line in enumerate(lines) if any(w in line for w in ('"result"', "turn.completed", '"stop"')))
    final = next(n for n, line in enumerate(lines) if SAID in line) if name == "pi" else final
    for n in range(final + 1):
        torn = [*lines[:n], lines[n][:-5]]
        ending = CallEnding.CRASHED if n > first_tool(lines) else CallEnding.NOT_STARTED
        assert Replay(name, "finished").play(torn, Exit(0, tail="\n".join(torn))).ending is ending


@each_agent
def test_a_good_stream_does_not_outweigh_a_bad_exit(name):
    assert Replay(name, "finished").play(exit=Exit(1)).ending is CallEnding.CRASHED
    assert Replay(name, "finished").play(exit=Exit(-9)).ending is CallEnding.CRASHED
    assert Replay(name, "finished").play(exit=Exit(0, timed_out=True)).ending is CallEnding.TIMED_OUT


def test_a_call_that_timed_out_while_retrying_was_limited():
    replay = Replay("claude", "429")
    assert replay.play(replay.lines[:2], Exit(143, timed_out=True)).ending is CallEnding.LIMITED


def test_a_killed_claude_has_tokens_and_an_unknown_cost():
    replay = Replay("claude", "finished")
    assert replay.play(replay.lines[:-1], Exit(143, timed_out=True)).usage == Usage(2000, 2, None)


@each_agent
def test_unknown_events_and_stray_lines_change_nothing(name):
    noise = ["", "429 rate limit", "{", "[1]", "{}", '{"type": "new", "error": "401"}', '{"type": []}', '{"a":' * 9999]
    replay = Replay(name, "finished")
    assert replay.play([x for line in replay.lines for x in (line, *noise)]) == Replay(name, "finished").play()


def damaged(value):
    """Every copy of `value` with one part left out or of the wrong type."""
    yield from (None, "x", 1e999, [], {})
    if isinstance(value, dict):
        for key, part in value.items():
            yield {k: v for k, v in value.items() if k != key}
            yield from (value | {key: other} for other in damaged(part))
    elif isinstance(value, list) and value:
        yield from ([other] for other in damaged(value[0]))


@each_agent
@pytest.mark.parametrize("case", ["down-once", "usage-limit", "401"])
def test_malformed_events_never_crash(name, case):
    replay = Replay(name, case)
    agent, call = replay.stream.agent, replay.stream.call
    for event in (json.loads(line) for line in replay.lines if line.startswith("{")):
        for other in damaged(event):
            stream = agent.stream(call)
            with contextlib.suppress(Stop):
                assert isinstance(stream.feed(json.dumps(other)), str)
            reply = stream.reply(Exit(0))
            assert isinstance(reply.text + reply.why + reply.session, str)
            assert (type(reply.usage.input_tokens), type(reply.usage.output_tokens)) == (int, int)
            json.dumps([reply.usage.cost_usd, reply.retry_at], allow_nan=False)


def test_opencode_is_not_concluded_by_the_summary_with_which_it_compacts():
    replay = Replay("opencode", "overflow-once")
    summary_ends = next(n for n, line in enumerate(replay.lines) if '"reason":"stop"' in line)
    reply = replay.play(replay.lines[: summary_ends + 1], Exit(143, timed_out=True))
    assert (replay.stream.concluded, reply.ending) == (False, CallEnding.TIMED_OUT)


@pytest.mark.parametrize("name", [name for name in BUILT_IN_AGENTS if name != "opencode"])
def test_a_call_is_concluded_by_its_final_result_and_not_before(name):
    replay = Replay(name, "finished")
    concluded = []
    for line in replay.lines:
        replay.activity.append(replay.stream.feed(line))
        concluded.append(replay.stream.concluded)
    last_tool = max(n for n, activity in enumerate(replay.activity) if "echo 'api.py:429" in activity)
    assert concluded[-1] and not any(concluded[: last_tool + 1])
