"""What an error event means. Only the text of error events comes here, never a reply or a tool's output."""

import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from frontier.agents.protocol import Reply
from frontier.model.reports import CallEnding, Usage
from frontier.text import last_lines, one_line

_MAX_MESSAGE = 4000  # characters of a message that are read


def _compile_any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)


_STATUS = _compile_any(
    r"^([45]\d\d)\b", r"\bstatus:? ([45]\d\d)\b", r"API error \(([45]\d\d)\)", r'"code": ?([45]\d\d)\b'
)
_OVERFLOW = _compile_any(
    r"(prompt|input) (is )?too long",
    r"context[ _](window|length|size)",
    r"token count.*exceeds",
    r"maximum prompt length",
    r"request_too_large",
)
# Google says "exceeded your current quota" for a limit that lifts by itself, and OpenAI for an empty account.
_CREDIT = _compile_any(
    r"credit balance|out of credit|credits are depleted|insufficient[ _](quota|credit|balance|funds)",
    r"spend(ing)? cap|^quota exceeded\. check your plan|exceeded your current quota.*openai",
)
_LOGIN = _compile_any(
    r"not logged in|run /login|authentication_error|unauthenticated|invalid_grant",
    r"api[ _-]?key (is )?(not valid|missing|expired)|(invalid|incorrect|no) (x-)?api[ _-]?key",
    r"missing environment variable|could not (be refreshed|load credentials)|token (has |is )?(expired|revoked)",
)
_LIMIT = _compile_any(
    r"rate.?limit|too many requests|throttl|(usage|session|weekly|your) limit|quota|resource.{0,10}exhausted"
)
_OUTAGE = _compile_any(
    r"overloaded|unavailable|at capacity|high demand|(server|internal|network).error|\"api_error\"|timed out",
    r"connect(ion)? (error|failed|refused|reset|closed|to api)|fetch failed|socket hang up|^terminated",
    r"\bE(CONNRESET|CONNREFUSED|TIMEDOUT|NOTFOUND|AI_AGAIN)\b|stream (ended|disconnected)|malformed response",
)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhd])(?:ec(?:ond)?|in(?:ute)?|our|r|ay)?s?(?![a-z])"
_SPAN = _compile_any(rf"(?:again|retry|retrying|resets?) (?:in|after) ~?((?:{_AMOUNT},? ?)+)")
_EPOCH = _compile_any(r"(?:limit reached\||resets_?at\W{1,4})(\d{10})\b")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = _compile_any(
    r"(?:again|resets?|access) (?:at |on )?"
    rf"(?:(?P<iso>\d{{4}}-\d\d-\d\d)(?: at)?[ T]|(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? "
    r"(?:\d{4},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?(?::\d\d)?\s?(?P<half>[ap]m)?"
    r"(?: ?\((?P<zone>[\w/+-]+)\)| ?(?P<utc>UTC|Z)\b)?"
)


@dataclass(frozen=True)
class Failure:
    """Why a call failed, as read from the agent's error."""

    ending: CallEnding
    message: str
    retry_at: float | None = None
    no_credit: bool = False
    remedy: str = ""  # what to do, if logging in would not help
    is_deliberate: bool = False  # the model refused, or the call was stopped on purpose


def failed_reply(failure: Failure, why: str, session: str, usage: Usage, *, used_tool: bool) -> Reply:
    """Return the reply of a call that failed. An unknown error before any tool was used makes it NOT_STARTED.

    Such a call leaves no session to carry on, because a broken session would otherwise stop every later run.
    """
    if failure.ending is CallEnding.CRASHED and not used_tool and not failure.is_deliberate:
        return Reply(CallEnding.NOT_STARTED, why=why, usage=usage)
    return Reply(failure.ending, why=why, session=session, usage=usage, retry_at=failure.retry_at)


def classify(message: str, status: int | None = None, retry_at: float | None = None) -> Failure:
    """Return what kind of failure an error message tells of.

    `status` is the HTTP status and `retry_at` the time of the reset, where the event has fields for them.
    """
    message = message[:_MAX_MESSAGE]
    if status is None:
        status = _parse_status(message)
    retry_at = retry_at or parse_reset_time(message)
    limit = status == 429 or _LIMIT.search(message)
    if status == 413 or (_OVERFLOW.search(message) and not limit):
        return Failure(CallEnding.OVERFLOW, message)
    if retry_at and limit:  # even if it also offers to sell credit
        return Failure(CallEnding.LIMITED, message, retry_at)
    if status == 402 or _CREDIT.search(message):
        return Failure(CallEnding.LOCKED_OUT, message, no_credit=True)
    if status in (401, 403) or _LOGIN.search(message):
        return Failure(CallEnding.LOCKED_OUT, message)
    if status and (status in (408, 429) or status >= 500):
        return Failure(CallEnding.LIMITED, message, retry_at)
    if not status and (limit or _OUTAGE.search(message)):
        return Failure(CallEnding.LIMITED, message, retry_at)
    return Failure(CallEnding.CRASHED, message)


def _parse_status(message: str) -> int | None:
    match = _STATUS.search(message)
    return int(match[match.lastindex or 0]) if match else None


def is_rate_limit(failure: Failure) -> bool:
    """Return whether a failure is a rate limit, and not an outage."""
    return failure.ending is CallEnding.LIMITED and bool(_LIMIT.search(failure.message))


def summarize_output(output: str) -> str:
    """Return the end of a program's complaint on one line, without JSON events and stack traces."""
    lines = [line for line in last_lines(output, 40).split("\n") if not line.startswith(("{", " "))]
    words = one_line(" ".join(lines), len(output))
    return words if len(words) <= 250 else "…" + words[-250:].partition(" ")[2]


def explain(failure: Failure, agent: str, how_to_log_in: str) -> str:
    """Return the sentence that tells the user of a failure, and what to do about it."""
    message = one_line(failure.message, 280).rstrip(".")
    if failure.remedy:
        return f"{agent} stopped: {message}. {failure.remedy}"
    if failure.no_credit:
        return f"{agent} is out of credit: {message}. Add credit, or use another account. {how_to_log_in}"
    return {
        CallEnding.LOCKED_OUT: f"{agent} is logged out or was refused: {message}. {how_to_log_in}",
        CallEnding.LIMITED: f"{agent} is rate-limited or cannot reach its model: {message}.",
        CallEnding.OVERFLOW: f"{agent} ran out of context: {message}.",
        CallEnding.TIMED_OUT: f"{agent} timed out.",
    }.get(failure.ending, f"{agent} failed: {message}.")


def parse_reset_time(message: str) -> float | None:
    """Return when the message says that a limit lifts, in seconds since the epoch."""
    if match := _EPOCH.search(message):
        return float(match[1])
    if match := _SPAN.search(message):
        return time.time() + sum(float(n) * _UNITS[unit] for n, unit in re.findall(_AMOUNT, match[1].lower()))
    clock = _CLOCK.search(message)
    if not clock:
        return None
    try:
        return _next_time(clock)
    except (ValueError, KeyError, OSError):  # no such date or zone
        return None


def _next_time(clock: re.Match[str]) -> float:
    """Return the next moment that fits a matched date and time, in seconds since the epoch."""
    zone = ZoneInfo(clock["zone"] or "UTC") if clock["zone"] or clock["utc"] else None  # None: local time
    # Notices drop the seconds, so a time that has just passed is not tomorrow's.
    earliest = datetime.fromtimestamp(time.time() - 600, zone)
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    when = earliest.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if clock["iso"]:
        when = datetime.combine(datetime.fromisoformat(clock["iso"]), when.timetz())
    elif clock["month"]:
        month = _MONTHS.index(clock["month"].lower()) + 1
        day = int(clock["day"])
        has_passed = (month, day) < (when.month, when.day)
        year = when.year + 1 if has_passed else when.year
        when = when.replace(year, month, day)
    elif when < earliest:
        when += timedelta(days=1)
    return when.timestamp()
