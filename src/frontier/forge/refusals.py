"""What can go wrong between frontier and a forge, each with what to do next."""

from collections.abc import Mapping
from datetime import UTC, datetime

from frontier.errors import Problem, Refusal
from frontier.text import one_line

_AGAIN = "then run the same command again."


class NotFound(Refusal):
    """The forge has no such thing, or hides it from this login."""


class Forbidden(Refusal):
    """This login may not do what was asked."""


class RateLimited(Refusal):
    """The forge wants no more requests for a while."""


def unreachable(host: str, complaint: str) -> Refusal:
    what = f'No answer came from {host}: "{one_line(complaint, 300)}".'
    return Refusal(Problem(what, f"Check the connection, {_AGAIN}", code="forge-unreachable"))


def logged_out(what: str, remedy: str) -> Refusal:
    return Refusal(Problem(what, remedy, code="forge-logged-out"))


def rate_limited(what: str, headers: Mapping[str, str]) -> RateLimited:
    remedy = f"Wait {_describe_wait(headers)}, {_AGAIN}"
    return RateLimited(Problem(f"A rate limit was reached. {what}", remedy, code="forge-rate-limit"))


def forbidden(what: str) -> Forbidden:
    remedy = "Use a login or a token that may write to the repository and its pull requests, and read its checks."
    return Forbidden(Problem(what, remedy, code="forge-no-permission"))


def not_found(what: str) -> NotFound:
    remedy = "Check the repository's address, and that this login or token may see it."
    return NotFound(Problem(what, remedy, code="forge-not-found"))


def rejected(what: str) -> Refusal:
    return Refusal(Problem(what, f"Mend that, {_AGAIN}", code="forge-rejected"))


def server_error(what: str) -> Refusal:
    return Refusal(Problem(what, f"Wait a little, {_AGAIN}", code="forge-server-error"))


def bad_answer(what: str) -> Refusal:
    return Refusal(Problem(what, "Check the remote's address, and the setting `forge`.", code="forge-bad-answer"))


def _describe_wait(headers: Mapping[str, str]) -> str:
    """Return how long a rate limit lasts, in words that follow "Wait"."""
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return f"{seconds} seconds"
    for prefix in ("x-ratelimit", "ratelimit"):  # GitHub's, then GitLab's
        reset = headers.get(f"{prefix}-reset", "")
        if headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal() and len(reset) <= 10:
            return f"until {datetime.fromtimestamp(int(reset), UTC):%Y-%m-%d %H:%M:%S} UTC"
    return "a few minutes"
