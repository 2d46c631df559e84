"""An agent's report: the last JSON object in its reply, checked against its role."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

from frontier.model.reports import (
    CriterionResult,
    FeedbackAnswer,
    Finding,
    FixRuling,
    ProposedTicket,
    Report,
    Role,
    Ruling,
    Severity,
    Verdict,
    WorkerStatus,
)

LONGEST_TEXT = 8000
_OBJECT = re.compile(r'\{\s*"')


class VoidReport(Exception):
    """The reply holds no usable report. The message completes "Its report is void: ..."."""


def parse(role: Role, reply: str, hide: Callable[[Any], Any] = lambda data: data) -> Report:
    """Return the report in a reply, or raise VoidReport.

    `hide` takes the secrets out of the decoded object, before any of its texts is shortened.
    """
    try:
        data = hide(_find_last_object(reply))
    except RecursionError:
        raise VoidReport("its JSON cannot be read") from None
    if role is Role.JUDGE:
        if not isinstance(data.get("criteria"), list):
            raise VoidReport('it has no "criteria" list')
        rulings = (_parse_ruling(item) for item in data["criteria"] if isinstance(item, dict))
        return Report(criteria=tuple(ruling for ruling in rulings if ruling))
    if role in (Role.REVIEWER, Role.LEAD):
        return _parse_review(data, may_rule=role is Role.LEAD)
    if role is Role.PLANNER:
        return _parse_proposal(data)
    status = _as_word(data.get("status")).replace("_", "-")
    if status not in list(WorkerStatus):
        raise VoidReport('its "status" is not done, checkpoint, question or needs-triage')
    if status == WorkerStatus.QUESTION and not _as_text(data.get("summary")):
        raise VoidReport('its "summary" does not hold the question')
    deviations, uncertain, dependencies = (
        tuple(map(_as_text, _as_list(data.get(key)))) for key in ("deviations", "uncertain", "dependencies")
    )
    summary = _as_text(data.get("summary"))
    answers = tuple(filter(None, map(_parse_answer, _as_list(data.get("answers")))))
    return Report(WorkerStatus(status), summary, deviations, uncertain, dependencies, answers=answers)


def holds_report(reply: str) -> bool:
    """Return whether the reply ends with a report that some role could have given."""
    for role in Role:
        with contextlib.suppress(VoidReport):
            parse(role, reply)
            return True
    return False


def match_rulings(criteria: list[str], report: Report) -> list[Ruling]:
    """Return one ruling for each criterion. One that the judge left out is unmet, and of two the worse stands."""
    worst_last = sorted(
        report.criteria,
        key=lambda ruling: [CriterionResult.MET, CriterionResult.HUMAN, CriterionResult.UNMET].index(ruling.verdict),
    )
    given = {ruling.n: ruling for ruling in worst_last}
    missing = Ruling(0, CriterionResult.UNMET, "The judge gave no verdict on it.")
    rulings = []
    for n, text in enumerate(criteria, 1):
        ruling = given.get(n, missing)
        rulings.append(Ruling(n, ruling.verdict, ruling.evidence, text))
    return rulings


def _find_last_object(reply: str) -> dict[str, Any]:
    decoder = json.JSONDecoder(strict=False)
    found = None
    position = 0
    reply = reply[-1_000_000:]
    while match := _OBJECT.search(reply, position):
        try:
            found, position = decoder.raw_decode(reply, match.start())
        except json.JSONDecodeError as error:
            # A broken last object must not let an earlier one pass. An open string may have swallowed the next.
            found = None
            position = max(reply.rfind("{", match.start(), error.pos), match.start() + 1)
        except (RecursionError, ValueError):
            raise VoidReport("its JSON cannot be read") from None
    if not isinstance(found, dict):
        raise VoidReport("the reply does not end with a JSON object")
    return found


def _parse_answer(item: Any) -> FeedbackAnswer | None:
    n = _as_number(item.get("n")) if isinstance(item, dict) else None
    return FeedbackAnswer(n, _as_text(item.get("text"))) if n is not None and _as_text(item.get("text")) else None


def _parse_ruling(item: dict[str, Any]) -> Ruling | None:
    n = _as_number(item.get("n"))
    word = _as_word(item.get("verdict")).replace("_", "-")
    evidence = item.get("evidence")
    if n is None:
        return None
    if isinstance(evidence, bool) or not _as_text(evidence):
        return Ruling(n, CriterionResult.UNMET, "The judge gave no evidence for it.")
    return Ruling(
        n, CriterionResult(word) if word in list(CriterionResult) else CriterionResult.UNMET, _as_text(evidence)
    )


def _parse_review(data: dict[str, Any], may_rule: bool) -> Report:
    """Return a review's report, with a verdict and findings that agree. Only a lead `may_rule` on fixes."""
    word = re.sub("[ -]", "_", _as_word(data.get("verdict")).upper())
    if word not in list(Verdict):
        raise VoidReport('its "verdict" is not SHIP, NEEDS_WORK or MAJOR_RETHINK')
    verdict = Verdict(word)
    findings = tuple(_parse_finding(item, verdict) for item in _as_list(data.get("findings")))
    items = _as_list(data.get("rulings")) if may_rule else []
    rulings = tuple(filter(None, (_parse_fix_ruling(item) for item in items if isinstance(item, dict))))
    if verdict is not Verdict.SHIP and not findings and all(ruling.fixed for ruling in rulings):
        findings = (
            Finding("", None, Severity.BLOCKER, _as_text(data.get("summary")) or f"{verdict}, with no reason given."),
        )
    if verdict is Verdict.SHIP and any(finding.severity is Severity.BLOCKER for finding in findings):
        verdict = Verdict.NEEDS_WORK
    return Report(verdict=verdict, findings=findings, rulings=rulings)


def _parse_fix_ruling(item: dict[str, Any]) -> FixRuling | None:
    n = _as_number(item.get("n"))
    if n is None:
        return None
    evidence = "" if isinstance(item.get("evidence"), bool) else _as_text(item.get("evidence"))
    return FixRuling(n, _as_word(item.get("verdict")) == "fixed" and bool(evidence), evidence)


def _parse_finding(item: Any, verdict: Verdict) -> Finding:
    fields = item if isinstance(item, dict) else {"text": item}
    try:
        severity = Severity(_as_word(fields.get("severity")))
    except ValueError:
        severity = Severity.MINOR if verdict is Verdict.SHIP else Severity.BLOCKER
    file = _as_text(fields.get("file"))
    line = _as_number(fields.get("line"))
    if match := re.fullmatch(r"(.+?):(\d{1,9})(?:[-:]\d+)?", file):
        file = match[1]
        line = line or int(match[2])
    return Finding(file, line, severity, _as_text(fields.get("text") or item), _as_number(fields.get("n")))


def _parse_proposal(data: dict[str, Any]) -> Report:
    tickets = data.get("tickets")
    if not isinstance(tickets, list):
        raise VoidReport('it has no "tickets" list')
    return Report(tickets=tuple(map(_parse_ticket, tickets)), questions=_as_texts(data.get("questions")))


def _parse_ticket(item: Any) -> ProposedTicket:
    """Return a proposed ticket. Raise VoidReport rather than drop a part, which would then not be built."""
    n = _as_number(item.get("n")) if isinstance(item, dict) else None
    if n is None:
        raise VoidReport('a ticket is not an object with a number as its "n"')
    if len(str(item.get("description"))) > LONGEST_TEXT:
        raise VoidReport(f"the description of ticket {n} is over {LONGEST_TEXT:,} characters")
    if any(item[key] for key in item if key != "blocked_by" and re.match("(?i)block|dep", key)):
        raise VoidReport(f'ticket {n} gives blockers under another key than "blocked_by"')
    given = item.get("blocked_by") or []
    names = given if isinstance(given, list) else [given]
    blocked_by = tuple(name if type(name) is int and _as_number(name) is not None else _as_text(name) for name in names)
    title, description = _as_text(item.get("title")), _as_text(item.get("description"))
    return ProposedTicket(
        n, title, description, _as_texts(item.get("criteria")), blocked_by, _as_texts(item.get("files"))
    )


def _as_texts(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(_as_text, _as_list(value))))


def _as_list(value: Any) -> list[Any]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item]


def _as_word(value: Any) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def _as_text(value: Any) -> str:
    if not value:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.strip()[:LONGEST_TEXT].encode(errors="replace").decode()


def _as_number(value: Any) -> int | None:
    return int(str(value)) if re.fullmatch(r"[0-9]{1,9}", str(value)) else None
